// Which symbols a shared build exports. No other public header names a compiler's attributes.

#ifndef TFCKPT_EXPORT_H_
#define TFCKPT_EXPORT_H_

// Marks what a shared build exports. Every other symbol is hidden.
#define TFCKPT_API [[gnu::visibility("default")]]

// Marks the definition of a private class nested in an exported one, which would otherwise be
// exported with it.
#define TFCKPT_HIDDEN [[gnu::visibility("hidden")]]

#endif  // TFCKPT_EXPORT_H_
