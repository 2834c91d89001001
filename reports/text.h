#pragma once

// Users' text on its way in and out: encodings, escaping, and guesses at mistyped names.

#include <expected>
#include <span>
#include <string>
#include <string_view>

namespace ferrings::reports {

// A file's bytes as UTF-8 without a byte order mark. UTF-16 and UTF-32 are converted, with or
// without their mark. The error names the line.
std::expected<std::string, std::string> decode_text(std::string_view bytes);
// For UTF-8 that is read in pieces.
std::string_view without_byte_order_mark(std::string_view text);

// One line of valid UTF-8 that is safe on a terminal and in XML: control characters, direction
// overrides and stray bytes are spelled out, as in \x1b.
std::string printable(std::string_view text);
std::string escape_xml(std::string_view text);
std::string escape_markdown(std::string_view text);
// A Markdown code span that is also safe in a table cell.
std::string markdown_code(std::string_view text);

// Without the spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text);
// Characters, not bytes.
size_t text_width(std::string_view text);
std::string padded(std::string_view text, size_t width);
// Breaks at spaces, and starts each line after the first with `indent` spaces.
std::string wrapped(std::string_view text, size_t indent, size_t width);
std::string joined(std::span<const std::string> parts, std::string_view separator);

// `unknown feature "sendzc"; did you mean "send-zc"?`, with the guess only if one is close.
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> known);

// Whether `typed` differs from `name` only by case, punctuation, or a letter or two.
bool is_slip_for(std::string_view typed, std::string_view name);

// A name as one word of a shell command: quoted if it has to be.
std::string shell_word(std::string_view name);

// Whether this is a day of the calendar, written YYYY-MM-DD.
bool is_date(std::string_view text);

}  // namespace ferrings::reports
