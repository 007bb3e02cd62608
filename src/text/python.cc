#include "text/python.h"

#include <pybind11/eval.h>

#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "python_sources.h"

namespace ballast {
namespace {

namespace py = pybind11;

void check(const PyStatus& status) {
  if (PyStatus_Exception(status) != 0) fail("cannot start Python from {}: {}", kPythonHome, status.err_msg);
}

// Neither the environment variables nor the working folder have a say in what is imported.
void start_isolated_interpreter() {
  PyPreConfig preconfig;
  PyPreConfig_InitIsolatedConfig(&preconfig);
  preconfig.utf8_mode = 1;
  check(Py_PreInitialize(&preconfig));

  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  check(PyConfig_SetBytesString(&config, &config.home, kPythonHome));
  check(PyConfig_SetBytesString(&config, &config.executable, kPythonExecutable));
  const PyStatus status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  check(status);
  PyEval_SaveThread();
}

void run_startup_script() {
  py::dict sources;
  for (const PythonSource& source : kPythonSources) sources[source.stem] = source.text;
  py::dict scope;
  py::exec(kPythonStartup, scope);
  scope["start"](sources);
}

void run_with_gil(const std::function<void()>& work) {
  const py::gil_scoped_acquire gil;
  try {
    work();
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_ValueError)) throw std::runtime_error(error.what());
    const py::object message = py::str(error.value()).attr("encode")("utf-8", "replace");
    throw Error(printable(message.cast<std::string>()));
  }
}

}  // namespace

void with_python(const std::function<void()>& work) {
  static std::once_flag started;
  std::call_once(started, [] {
    start_isolated_interpreter();
    run_with_gil(run_startup_script);
  });
  run_with_gil(work);
}

}  // namespace ballast
