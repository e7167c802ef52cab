// Zig has none of Apple's frameworks, and Abseil asks this one for the local time zone. This
// stands in for it, and knows no zone.

#ifndef TFCKPT_TESTS_PLATFORMS_MACOS_CFTIMEZONE_H_
#define TFCKPT_TESTS_PLATFORMS_MACOS_CFTIMEZONE_H_

using CFIndex = long;
using CFStringEncoding = unsigned;
using CFStringRef = const void*;
using CFTimeZoneRef = const void*;

constexpr CFStringEncoding kCFStringEncodingUTF8 = 0;

inline CFTimeZoneRef CFTimeZoneCopyDefault() { return nullptr; }
inline CFStringRef CFTimeZoneGetName(CFTimeZoneRef) { return nullptr; }
inline CFIndex CFStringGetLength(CFStringRef) { return 0; }
inline CFIndex CFStringGetMaximumSizeForEncoding(CFIndex, CFStringEncoding) { return 0; }
inline bool CFStringGetCString(CFStringRef, char*, CFIndex, CFStringEncoding) { return false; }
inline void CFRelease(const void*) {}

#endif  // TFCKPT_TESTS_PLATFORMS_MACOS_CFTIMEZONE_H_
