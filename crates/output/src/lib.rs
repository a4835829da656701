//! ELF objects, unwind tables and assembly listings.
