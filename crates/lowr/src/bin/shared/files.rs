//! Reads the input and writes the output.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use memmap2::MmapOptions;

/// Below this size, copying a file costs less than mapping it.
const MIN_MAPPED_SIZE: u64 = 64 << 10;

/// The most symbolic links that Linux follows.
const MAX_LINKS: usize = 40;

pub fn read(path: &Path) -> io::Result<Box<dyn Deref<Target = [u8]>>> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().read_to_end(&mut bytes)?;
        return Ok(Box::new(bytes));
    }
    let mut file = File::open(path)?;
    if file.metadata()?.len() >= MIN_MAPPED_SIZE {
        #[expect(unsafe_code, reason = "mapping a file has no safe form")]
        // SAFETY: as with any compiler, the input must not be changed while it is being compiled.
        if let Ok(map) = unsafe { MmapOptions::new().populate().map(&file) } {
            return Ok(Box::new(map));
        }
    }
    file.read_to_end(&mut bytes)?;
    Ok(Box::new(bytes))
}

/// Replaces a regular file in one step, so that a failure leaves the old one. Anything else is written in place.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == Path::new("-") {
        let mut output = io::stdout().lock();
        return output.write_all(bytes).and_then(|()| output.flush());
    }
    let mut existing = match File::options().write(true).open(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return replace(&destination(path).ok_or(error)?, None, bytes);
        }
        Err(error) => return Err(error),
    };
    let metadata = existing.metadata()?;
    if metadata.is_file() {
        match destination(path).map(|path| replace(&path, Some(&metadata), bytes)) {
            // A file may be writable though its directory is not, or be a mount point.
            Some(Err(error)) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => {}
            Some(result) => return result,
            None => {}
        }
        existing.set_len(0)?;
    }
    existing.write_all(bytes)
}

/// The end of the symbolic links that start at `path`, unless they lead through an open descriptor, as `/dev/stdout` does.
fn destination(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            break;
        }
        match fs::read_link(&path) {
            Ok(target) => path.set_file_name(target),
            Err(_) => return Some(path),
        }
    }
    None
}

fn replace(path: &Path, old: Option<&Metadata>, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // Creating the file here gives it the usual permissions, where `tempfile` would make it private.
    let mut temporary = tempfile::Builder::new().prefix(".lowr").make_in(folder, |path| File::create_new(path))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file_mut().write_all(bytes)?;
    temporary.persist(path)?;
    Ok(())
}
