// The line that spconv 2 prints when it fails to build pairs. Its debug file holds only the indices.
#pragma once

#include "harness/import/saved.hpp"

namespace recrash {

bool has_spconv_line(std::string_view log);

// The line's settings, as a dict. Of several lines it takes the first about indices of that shape. Throws BadInput.
Json read_spconv_line(std::string_view log, const std::optional<Shape>& indices);

}  // namespace recrash
