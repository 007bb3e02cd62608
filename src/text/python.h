#pragma once

#include <functional>

namespace ballast {

// Runs `work` with the GIL held and the ballast_text package importable. The first call starts the
// interpreter, which then lasts as long as the process. A ValueError leaves as Error, and Python's other
// exceptions as std::runtime_error.
void with_python(const std::function<void()>& work);

}  // namespace ballast
