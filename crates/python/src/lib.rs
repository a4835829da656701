//! The native part of the Python package. `python/lowr/__init__.py` is its public face.

use std::collections::HashMap;
use std::ffi::CString;

use lowr::{Jit, Location, Options, Report};
use pyo3::exceptions::{PyException, PyTypeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyInt, PyString};

pyo3::create_exception!(lowr, Error, PyException, "Why a module was not compiled or loaded.");

/// The text or bitcode of a module. Neither type can change while the interpreter runs on without us.
fn input<'a>(ir: &'a Bound<PyAny>) -> PyResult<&'a [u8]> {
    match (ir.cast::<PyString>(), ir.cast::<PyBytes>()) {
        (Ok(text), _) => Ok(text.to_str()?.as_bytes()),
        (_, Ok(bytes)) => Ok(bytes.as_bytes()),
        _ => Err(PyTypeError::new_err(format!("a module is str or bytes, not {}", ir.get_type().name()?))),
    }
}

fn read_options(given: &Bound<PyDict>) -> PyResult<Options> {
    let mut options = Options::default();
    for (name, value) in given.iter().filter(|(_, value)| !value.is_none()) {
        let text = match value.cast::<PyBool>() {
            Ok(switch) => switch.is_true().to_string(),
            Err(_) if value.is_instance_of::<PyString>() || value.is_instance_of::<PyInt>() => value.to_string(),
            Err(_) => return Err(PyTypeError::new_err(format!("the option '{name}' is no str, int or bool"))),
        };
        options.set(name.extract()?, &text).map_err(|error| PyValueError::new_err(error.message))?;
    }
    Ok(options)
}

fn warn(py: Python, report: &Report) -> PyResult<()> {
    // The warning is about the line that called the package.
    const STACK_LEVEL: i32 = 2;
    let category = py.get_type::<PyUserWarning>();
    report.warnings.iter().try_for_each(|text| PyErr::warn(py, &category, &CString::new(&**text)?, STACK_LEVEL))
}

fn raise<T>(py: Python, error: lowr::Error) -> PyResult<T> {
    warn(py, &error.report)?;
    let exception = Error::new_err(error.to_string());
    let (line, column, function) = match error.location {
        Location::Module => (None, None, None),
        Location::Text { line, column, .. } => (Some(line), Some(column), None),
        Location::Function(name) => (None, None, Some(name)),
    };
    exception.value(py).setattr("line", line)?;
    exception.value(py).setattr("column", column)?;
    exception.value(py).setattr("function", function)?;
    Err(exception)
}

#[pyfunction]
fn compile<'py>(py: Python<'py>, ir: &Bound<PyAny>, options: &Bound<PyDict>) -> PyResult<Bound<'py, PyBytes>> {
    let (input, options) = (input(ir)?, read_options(options)?);
    let output = py.detach(|| lowr::compile(input, &options)).or_else(|error| raise(py, error))?;
    warn(py, &output.report)?;
    Ok(PyBytes::new(py, &output.bytes))
}

#[pyclass(frozen, module = "lowr._native")]
struct Loaded {
    jit: Jit,
    /// The callbacks that the code may call. They are dropped after it, since its destructors may too.
    _kept: Py<PyAny>,
}

#[pymethods]
impl Loaded {
    #[new]
    #[expect(unsafe_code, reason = "loading a module runs its constructors")]
    fn new(
        ir: &Bound<PyAny>,
        symbols: HashMap<String, usize>,
        kept: Py<PyAny>,
        options: &Bound<PyDict>,
    ) -> PyResult<Self> {
        let (py, input, options) = (ir.py(), input(ir)?, read_options(options)?);
        let find = |name: &str| symbols.get(name).map(|&address| std::ptr::with_exposed_provenance(address));
        // SAFETY: as with ctypes, the caller vouches for the code and the addresses.
        let jit =
            py.detach(|| unsafe { Jit::with_symbols(input, &options, find) }).or_else(|error| raise(py, error))?;
        let loaded = Self { jit, _kept: kept };
        warn(py, loaded.jit.report())?;
        Ok(loaded)
    }

    fn address(&self, name: &str) -> Option<usize> {
        self.jit.address(name).map(|address| address.expose_provenance())
    }
}

#[pymodule(gil_used = false)]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<Loaded>()?;
    module.add_function(wrap_pyfunction!(compile, module)?)
}
