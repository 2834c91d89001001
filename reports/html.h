#pragma once

#include <string>
#include <string_view>

namespace ferrings::reports {

// A page that runs and loads nothing, up to the headline in its open <header>. `tone` is a class
// of the page's style, such as "passed".
std::string html_opening(std::string_view headline, std::string_view tone);

}  // namespace ferrings::reports
