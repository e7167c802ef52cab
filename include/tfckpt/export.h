// Which symbols a shared build exports.

#ifndef TFCKPT_EXPORT_H_
#define TFCKPT_EXPORT_H_

// Marks what a shared build exports. Every other symbol is hidden.
#define TFCKPT_API [[gnu::visibility("default")]]

#endif  // TFCKPT_EXPORT_H_
