#include "cloud/http.h"

#include <optional>

#include "gtest/gtest.h"

namespace tfckpt::cloud {
namespace {

TEST(UrlEncodeTest, LeavesOnlyUnreservedCharacters) {
  EXPECT_EQ(url_encode("aZ0-._~ /+=%\xC3\xA9"), "aZ0-._~%20%2F%2B%3D%25%C3%A9");
  EXPECT_EQ(url_encode_path("a/b%2F"), "a/b%252F");
}

TEST(UrlDecodeTest, KeepsWhatIsNoEscape) { EXPECT_EQ(url_decode("a+%2b%2F%zz%4"), "a +/%zz%4"); }

TEST(HttpDateTest, IsReadAndWritten) {
  EXPECT_EQ(format_http_date(784111777.5), "Sun, 06 Nov 1994 08:49:37 GMT");
  EXPECT_EQ(parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT"), 784111777);
  EXPECT_EQ(parse_http_date(""), std::nullopt);
}

}  // namespace
}  // namespace tfckpt::cloud
