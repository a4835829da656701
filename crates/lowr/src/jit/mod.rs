//! Compiles a module into this process.

#![expect(unsafe_code, reason = "running code that was made at run time has no safe form")]

#[cfg_attr(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"), path = "linux/mod.rs")]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")), path = "elsewhere.rs")]
mod host;

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;

use lowr_ir::{Module, TlsModel};

use crate::{CodeModel, Error, FileType, Options, RelocationModel, Report};

/// Gives the address of a symbol that a module declares.
type Resolver<'a> = &'a mut dyn FnMut(&str) -> Option<*const c_void>;

/// A module that is loaded into this process, which must run on x86-64 Linux with glibc.
///
/// Dropping it runs the module's destructors and `atexit` handlers, and frees its code and data.
///
/// ```
/// let module = b"define i32 @twice(i32 %x) {\n %y = add i32 %x, %x\n ret i32 %y\n}";
/// // SAFETY: the module has no constructors, and `twice` has this type.
/// unsafe {
///     let jit = lowr::Jit::new(module, &lowr::Options::default())?;
///     let twice = jit.function::<extern "C" fn(i32) -> i32>("twice").unwrap();
///     assert_eq!(twice(21), 42);
/// }
/// # Ok::<(), lowr::Error>(())
/// ```
pub struct Jit {
    image: host::Image,
    report: Report,
}

impl Jit {
    /// Compiles and loads a module, and runs its constructors. What it only declares is looked up in the process.
    ///
    /// The JIT chooses the file type, the relocation model and the code model, whatever `options` say.
    ///
    /// # Safety
    ///
    /// As for loading a shared library: the module's constructors, destructors and ifunc resolvers must be sound to
    /// run, and nothing may use its code or data once the `Jit` is dropped.
    pub unsafe fn new(input: &[u8], options: &Options) -> Result<Self, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_symbols(input, options, |_| None) }
    }

    /// Like [`Jit::new`], but asks `symbols` for each name that the module needs before it looks in the process.
    ///
    /// # Safety
    ///
    /// As for [`Jit::new`]. Besides, each address must suit the module's declaration for as long as the module uses it.
    pub unsafe fn with_symbols(
        input: &[u8],
        options: &Options,
        mut symbols: impl FnMut(&str) -> Option<*const c_void>,
    ) -> Result<Self, Error> {
        let options = Options {
            file_type: FileType::Object,
            relocation_model: RelocationModel::Pic,
            code_model: Some(CodeModel::Small),
            ..options.clone()
        };
        let output = crate::compile_with(input, &options, make_loadable)?;
        // SAFETY: the caller vouches for the module's code and for the addresses.
        match unsafe { host::Image::load(&output.bytes, &mut symbols) } {
            Ok(image) => Ok(Self { image, report: output.report }),
            Err(error) => Err(Error { report: Box::new(output.report), ..error }),
        }
    }

    /// The address of a function or variable that the module defines, unless it is internal, private or thread-local.
    pub fn address(&self, name: &str) -> Option<*mut c_void> {
        self.image.address(name)
    }

    /// The function `name`, which cannot outlive the module. `F` must be `extern "C-unwind"` if a panic may leave it.
    ///
    /// # Safety
    ///
    /// `F` must be a function pointer that matches the definition, and no copy of it may outlive `self`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<Function<'_, F>> {
        const { assert!(size_of::<F>() == size_of::<usize>(), "F must be a function pointer") };
        // SAFETY: the sizes agree, and the caller vouches for the type.
        Some(Function { pointer: unsafe { std::mem::transmute_copy(&self.address(name)?) }, jit: PhantomData })
    }

    /// The warnings of the compilation, and whatever else the options asked for.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl std::fmt::Debug for Jit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Jit").finish_non_exhaustive()
    }
}

/// A function pointer that borrows its [`Jit`]. Call it like a function.
#[derive(Clone, Copy, Debug)]
pub struct Function<'jit, F> {
    pointer: F,
    jit: PhantomData<&'jit Jit>,
}

impl<F> Deref for Function<'_, F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.pointer
    }
}

/// Drops what a front end assumes of an executable: that others' symbols are near, and thread-locals at fixed offsets.
fn make_loadable(module: &mut Module) {
    module.flags.retain(|(name, _)| name != "PIE Level");
    for global in &mut module.globals {
        global.dso_local = global.is_definition() && global.tls.is_none();
        global.tls = global.tls.and(Some(TlsModel::GeneralDynamic));
    }
}
