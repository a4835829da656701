//! The thread-local variables of a loaded module. The dynamic linker keeps none for memory that it did not map.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::process;
use crate::Error;

pub struct ThreadLocals {
    /// Leads to the calling thread's copy.
    key: libc::pthread_key_t,
    /// The address of the initial values.
    image: usize,
    size: usize,
    block: Layout,
    /// The addresses of all threads' copies. They are freed with the module, so that no thread's exit races with that.
    copies: Mutex<Vec<usize>>,
    /// The names of other modules' variables, each after its length.
    names: Vec<Box<[u8]>>,
}

/// What code passes to `__tls_get_addr`.
#[repr(C)]
pub struct Variable {
    /// Null for a variable of the process.
    owner: *const ThreadLocals,
    /// The address of its initial value, or else of its name.
    address: usize,
}

impl ThreadLocals {
    pub fn new(image: usize, size: usize, alignment: usize) -> Result<Self, Error> {
        // A copy lies as the image does between multiples of the alignment.
        let alignment = alignment.max(1);
        let block = Layout::from_size_align(image % alignment + size.max(1), alignment).map_err(Error::new)?;
        let mut key = 0;
        // SAFETY: the pointer is valid.
        if unsafe { libc::pthread_key_create(&mut key, None) } != 0 {
            return Err(Error::new("too many modules with thread-local variables are loaded"));
        }
        Ok(Self { key, image, size, block, copies: Mutex::default(), names: Vec::new() })
    }

    /// Gives the `Variable::address` of a variable of the process.
    pub fn keep_name(&mut self, name: &[u8]) -> usize {
        self.names.push_mut([&name.len().to_ne_bytes(), name].concat().into()).as_ptr().expose_provenance()
    }

    #[cold]
    fn copy_for_this_thread(&self) -> *mut u8 {
        // SAFETY: the block is not empty and has room for the image, which is mapped while the module's code runs.
        unsafe {
            let block = alloc::alloc(self.block);
            if block.is_null() {
                alloc::handle_alloc_error(self.block);
            }
            let copy = block.add(self.image % self.block.align());
            copy.copy_from_nonoverlapping(ptr::with_exposed_provenance(self.image), self.size);
            if libc::pthread_setspecific(self.key, copy.cast()) != 0 {
                alloc::handle_alloc_error(self.block);
            }
            self.copies.lock().unwrap_or_else(PoisonError::into_inner).push(block.expose_provenance());
            copy
        }
    }
}

/// Stands in for `__tls_get_addr`.
pub unsafe extern "C" fn address(variable: &Variable) -> *mut u8 {
    // SAFETY: the linker made `variable` of a `ThreadLocals` that lives as long as the code, or of a name that it keeps.
    unsafe {
        let Some(owner) = variable.owner.as_ref() else {
            let length = ptr::with_exposed_provenance::<usize>(variable.address);
            let name = std::slice::from_raw_parts(length.add(1).cast(), length.read_unaligned());
            return ptr::with_exposed_provenance_mut(process::find(name, true).unwrap_or(0));
        };
        let known = libc::pthread_getspecific(owner.key).cast::<u8>();
        let copy = if known.is_null() { owner.copy_for_this_thread() } else { known };
        copy.wrapping_add(variable.address.wrapping_sub(owner.image))
    }
}

impl Drop for ThreadLocals {
    fn drop(&mut self) {
        // SAFETY: the module's code no longer runs, and each copy was allocated with this layout.
        unsafe {
            libc::pthread_key_delete(self.key);
            for &block in self.copies.get_mut().unwrap_or_else(PoisonError::into_inner).iter() {
                alloc::dealloc(ptr::with_exposed_provenance_mut(block), self.block);
            }
        }
    }
}
