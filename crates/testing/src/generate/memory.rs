//! Addresses, accesses, allocas and globals.
//!
//! `%out` starts with scratch space that any statement may read and write. The rest shows values: first those of
//! helpers, then those of the function itself.

use std::fmt::{self, Display};

use lowr_ir::Type;

use super::builder::{Builder, Val, argument, pointer_argument};
use super::constants::int;
use super::list;
use super::types::spell;
use crate::{BUFFER_BYTES, Features};

pub const SCRATCH_BYTES: u32 = 512;
const HELPER_AREA: (u32, u32) = (SCRATCH_BYTES, 1024);
const MAIN_AREA: (u32, u32) = (HELPER_AREA.1, BUFFER_BYTES as u32);

/// Memory in which every bit is defined.
#[derive(Clone)]
pub struct Region {
    pub pointer: String,
    pub size: u32,
    pub align: u32,
    pub is_writable: bool,
}

impl Region {
    pub fn new(pointer: impl Into<String>, size: u32, align: u32, is_writable: bool) -> Self {
        Self { pointer: pointer.into(), size, align, is_writable }
    }

    pub fn as_argument(&self) -> String {
        format!("align {} {}", self.align, self.pointer)
    }

    /// The alignment that is left at any multiple of `step` from the start.
    pub fn align_after(&self, step: u32) -> u32 {
        1 << (self.align | step).trailing_zeros()
    }
}

/// As the last operands of a load or store.
impl Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ptr {}, align {}", self.pointer, self.align)
    }
}

fn shares_bytes(ty: Type) -> bool {
    ty.is_vector() && ty.bits() > 1 && !ty.bits().is_multiple_of(8)
}

impl Builder<'_> {
    /// Whether any value of the type fills its bytes. llc mixes up lanes that share a byte.
    fn fills_bytes(&self, ty: Type) -> bool {
        ty.total_bits().is_multiple_of(8) && !self.avoids(shares_bytes(ty))
    }

    /// Whether any bytes are a value of the type, too.
    fn is_plain(&self, ty: Type) -> bool {
        self.fills_bytes(ty) && ty != Type::F80
    }

    fn offset(&self, region: &Region, offset: u32) -> Region {
        if offset == 0 {
            return region.clone();
        }
        let flags = self.choose(["", "inbounds ", "inbounds nuw "]);
        let pointer = self.named(format!("getelementptr {flags}i8, ptr {}, i64 {offset}", region.pointer));
        Region::new(pointer, region.size - offset, region.align_after(offset), region.is_writable)
    }

    /// Some `size` bytes with at least the alignment `align`.
    pub fn address(&self, size: u32, align: u32, is_written: bool) -> Region {
        let regions = self.scope.borrow().regions.clone();
        let suits =
            |region: &Region| region.size >= size && region.align >= align && (region.is_writable || !is_written);
        let mut region = self.choose(regions.into_iter().filter(suits));
        let unit = if self.chance(80) { size.next_power_of_two().clamp(align, 64) } else { align };
        if self.chance(35) {
            region = self.indexed(region, size, self.choose([unit, unit, 2 * unit, 3 * unit, 8 * align]));
        }
        // Small offsets make accesses overlap, and the greatest touches the end of the region.
        let most = (region.size - size) / unit;
        let offset =
            self.choose([self.number(..=most), self.number(..=most.min(4)), self.number(..=most.min(4)), most]);
        region = self.offset(&region, offset * unit);
        if self.has(Features::IDIOMS) && self.chance(4) {
            let other = self.address(size, align, is_written);
            let choice = format!("select {}, ptr {}, ptr {}", self.scalar_condition(), region.pointer, other.pointer);
            region = Region::new(self.named(choice), size, region.align.min(other.align), is_written);
        }
        Region { size, ..region }
    }

    /// Advances by a multiple of `stride` that is known only when the program runs, and leaves `size` bytes.
    fn indexed(&self, region: Region, size: u32, stride: u32) -> Region {
        let most = (region.size - size) / stride;
        let inductions = self.scope.borrow().indices.clone();
        let induction = self.try_choose(inductions.into_iter().filter(|&(_, bound)| bound <= most));
        let (index, most) = induction.filter(|_| self.chance(75)).unwrap_or_else(|| {
            // Any integer at hand will do: loading a new one would need an address in turn.
            let pool = self.scope.borrow().pool.clone();
            let ints = pool
                .into_iter()
                .map(|(value, _)| value)
                .filter(|value| value.ty.is_scalar_int() && value.ty.bits() >= 8);
            let source = self.try_choose(ints).unwrap_or_else(|| self.emit(Type::I32, "load i32, ptr %in"));
            let mask = (1u32 << (most.min(127) + 1).ilog2()) - 1;
            (self.with_number("and", &source, mask), mask)
        });
        let base = &region.pointer;
        let pointer = match self.number(..6) {
            0 | 1 => self.named(format!("getelementptr inbounds [{stride} x i8], ptr {base}, {index}")),
            2 => {
                let end = self.offset(&region, most * stride).pointer;
                let back = self.with_number("sub nsw", &index, most);
                self.named(format!("getelementptr [{stride} x i8], ptr {end}, {back}"))
            }
            3 if self.has(Features::IDIOMS) => {
                let bytes = self.with_number("mul", &self.resize(&index, Type::I64), stride);
                let sum = self.binary("add", &self.emit(Type::I64, format!("ptrtoint ptr {base} to i64")), &bytes);
                self.named(format!("inttoptr {sum} to ptr"))
            }
            _ => {
                let index = self.resize(&index, Type::I64);
                self.named(format!(
                    "getelementptr inbounds {{ [1 x [{stride} x i8]] }}, ptr {base}, {index}, i32 0, i64 0"
                ))
            }
        };
        Region::new(pointer, region.size - most * stride, region.align_after(stride), region.is_writable)
    }

    fn place_for(&self, ty: Type, is_written: bool) -> Region {
        self.address(ty.store_bytes() as u32, 1, is_written)
    }

    fn load_from(&self, ty: Type, place: &Region) -> Val {
        self.emit(ty, format!("load {}{}, {place}", if self.chance(3) { "volatile " } else { "" }, spell(ty)))
    }

    pub fn load(&self, ty: Type) -> Val {
        if ty == Type::F80 {
            // With the integer bit set and an exponent that is not zero, any bits are a valid number.
            let bits = self.load(Type::int(80));
            return self.pinned(|| self.cast("bitcast", &self.with_number("or", &bits, 3u128 << 63), ty));
        }
        if self.is_plain(ty) {
            return self.load_from(ty, &self.place_for(ty, false));
        }
        self.cast("trunc", &self.load(self.padded(ty)), ty)
    }

    /// A type of whole bytes that the lanes of `ty` can be extended to.
    fn padded(&self, ty: Type) -> Type {
        ty.with_int_bits(ty.bits().next_multiple_of(8))
    }

    /// A value that tells as much, and whose every stored bit is defined.
    fn storable(&self, value: &Val) -> Val {
        if self.fills_bytes(value.ty) { self.tame(value) } else { self.resize(value, self.padded(value.ty)) }
    }

    pub fn store(&self, value: &Val) {
        let value = if self.chance(15) { self.constant(value.ty) } else { value.clone() };
        self.store_with("", &value);
    }

    pub fn store_volatile(&self, value: &Val) {
        self.store_with("volatile ", value);
    }

    fn store_with(&self, flag: &str, value: &Val) {
        let value = self.storable(value);
        self.line(format!("store {flag}{value}, {}", self.place_for(value.ty, true)));
    }

    /// A place in `%out`, and whether it may hold something that must not be lost.
    fn showcase(&self, size: u32) -> (Region, bool) {
        let (start, end) = if self.is_helper { HELPER_AREA } else { MAIN_AREA };
        let mut at = self.shown.get().next_multiple_of(size.next_power_of_two().min(16));
        if at % (end - start) + size > end - start {
            at = at.next_multiple_of(end - start);
        }
        self.shown.set(at + size);
        let place = self.offset(&Region::new("%out", end, 64, true), start + at % (end - start));
        (place, self.is_helper || self.repeats.get() > 1 || at >= end - start)
    }

    /// Makes the output depend on `value`.
    pub fn show(&self, value: &Val) {
        let mut value = self.storable(value);
        let (place, is_taken) = self.showcase(value.ty.store_bytes() as u32);
        if is_taken {
            let bits = self.cast("bitcast", &value, value.ty.as_int());
            value =
                self.binary(if bits.ty.bits() == 1 { "xor" } else { "add" }, &self.load_from(bits.ty, &place), &bits);
        }
        self.line(format!("store {value}, {place}"));
    }

    /// Makes the output depend on some of `region`.
    pub fn show_region(&self, region: &Region) {
        for _ in 0..3 {
            let ty = Type::int(8 << self.number(..=region.size.ilog2().min(3)));
            let place = self.offset(region, self.number(..=region.size - ty.bits() / 8));
            self.show(&self.load_from(ty, &place));
        }
    }

    pub fn read_modify_write(&self) {
        let Some(ty) = self.common_type_that(|ty| self.is_plain(ty)) else { return };
        let place = self.place_for(ty, true);
        let old = self.load_from(ty, &place);
        if self.chance(20) {
            self.store(&self.pick(self.common_type()));
        }
        let new = match ty.is_int() && self.chance(70) {
            true => self.binary(self.choose(["add", "sub", "and", "or", "xor"]), &old, &self.operand(ty)),
            false => self.tame(&self.formula_from(ty, Some(old.clone()))),
        };
        self.line(format!("store {new}, {place}"));
        self.try_choose([old, new].into_iter().filter(|_| self.chance(15)))
            .into_iter()
            .for_each(|value| self.keep(value));
    }

    pub fn atomic(&self) {
        let floats = if self.has(Features::FLOATS) { self.choose([Type::F32, Type::F64]) } else { Type::I32 };
        let ty = if self.chance(15) { floats } else { self.usual_int() };
        let (value, size) = (self.tame(&self.operand(ty)), ty.bits() / 8);
        let pointer = self.address(size, size, true).pointer;
        let ordered =
            |others: &[&str]| format!("{}, align {size}", self.choose(["seq_cst", "monotonic"].iter().chain(others)));
        let load = || self.emit(ty, format!("load atomic {}, ptr {pointer} {}", spell(ty), ordered(&["acquire"])));
        let store = |value: &Val| self.line(format!("store atomic {value}, ptr {pointer} {}", ordered(&["release"])));
        let update =
            |op: &str| self.emit(ty, format!("atomicrmw {op} ptr {pointer}, {value} {}", ordered(&["acq_rel"])));
        match self.number(..8) {
            0 => self.keep(load()),
            1 => store(&value),
            2 => self.line(format!("fence {}", self.choose(["seq_cst", "acquire", "release"]))),
            _ if ty.is_float() => {
                self.keep(update(self.choose(["xchg", "fadd", "fsub", "fmaximum", "fminimum"])));
                store(&self.tame(&load()));
            }
            3 => {
                let expected = if self.chance(50) { load() } else { self.operand(ty) };
                let pair =
                    self.named(format!("cmpxchg ptr {pointer}, {expected}, {value} seq_cst {}", ordered(&["acquire"])));
                for (index, field) in [ty, Type::I1].into_iter().enumerate() {
                    self.keep(self.emit(field, format!("extractvalue {{ {ty}, i1 }} {pair}, {index}")));
                }
            }
            _ => {
                let ops = "xchg add add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
                let old = update(self.choose(ops.split(' ')));
                if self.chance(70) {
                    self.keep(old);
                }
            }
        }
    }

    /// `source` is the byte for `memset`, and else a pointer.
    fn transfer(&self, name: &str, target: &Region, source: (String, String), length: &Val) {
        let name = format!("{name}.p0{}.i64", if name == "memset" { "" } else { ".p0" });
        let args = [pointer_argument(target.as_argument()), source, argument(length), argument(&int(Type::I1, 0))];
        self.line(self.intrinsic_call(&name, "void", &args));
    }

    fn overwrite(&self, target: &Region, length: &Val) {
        let input = || self.offset(&Region::new("%in", BUFFER_BYTES as u32, 64, false), 4 * self.number(..256));
        let (name, source) = match self.chance(35) {
            true => ("memset", argument(&self.operand(Type::I8))),
            false => ("memcpy", pointer_argument(input().as_argument())),
        };
        self.transfer(name, target, source, length);
    }

    pub fn bulk_memory(&self) {
        let size = self.choose([self.number(..20), self.number(..70), 8 * self.number(..40)]);
        let length = if self.chance(75) { int(Type::I64, size) } else { self.at_most(Type::I64, size) };
        let target = self.address(size, 1, true);
        if self.chance(40) {
            self.transfer("memmove", &target, pointer_argument(self.address(size, 1, false).as_argument()), &length);
        } else {
            self.overwrite(&target, &length);
        }
    }

    /// Defines every byte of a region whose size is a multiple of 8.
    pub fn initialize(&self, region: &Region) {
        if self.has(Features::BULK_MEMORY) && self.chance(70) {
            return self.overwrite(region, &int(Type::I64, region.size));
        }
        for offset in (0..region.size).step_by(8) {
            self.line(format!("store {}, {}", self.operand(Type::I64), self.offset(region, offset)));
        }
    }

    pub fn alloca(&self, size: u32, align: u32) -> Region {
        let pointer = self.fresh("%slot");
        *self.allocas.borrow_mut() += &format!("  {pointer} = alloca [{size} x i8], align {align}\n");
        Region::new(pointer, size, align, true)
    }

    pub fn escaping_alloca(&self, statements: usize) {
        let (size, align) = (8 * self.number(1..12), self.choose([1, 4, 8, 8, 16, 16, 32, 64]));
        let mark =
            |name: &str, pointer: &str| self.line(self.intrinsic_call(name, "void", &[pointer_argument(pointer)]));
        let (region, end) = if self.chance(20) {
            let saved = self.named(self.intrinsic_call("stacksave.p0", "ptr", &[]));
            let count = self.with_number("add", &self.at_most(Type::I64, 63), size);
            let pointer = self.named(format!("alloca i8, {count}, align {align}"));
            (Region::new(pointer, size, align, true), Some(("stackrestore.p0", saved)))
        } else {
            let region = self.alloca(size, align);
            let end = self.chance(75).then(|| ("lifetime.end.p0", region.pointer.clone()));
            end.iter().for_each(|(_, pointer)| mark("lifetime.start.p0", pointer));
            (region, end)
        };
        self.initialize(&region);
        self.scope(|| {
            self.scope.borrow_mut().regions.extend([region.clone(), region.clone()]);
            self.statements(statements);
        });
        self.show_region(&region);
        end.into_iter().for_each(|(name, pointer)| mark(name, &pointer));
    }

    /// Reads or writes a variable as an unoptimized program does. These alone store types that leave padding.
    pub fn variable_access(&self) {
        if self.variables.borrow().is_empty() || self.chance(25) {
            let (ty, pointer) = (self.common_type(), self.fresh("%variable"));
            let ty = if self.avoids(shares_bytes(ty)) { ty.element() } else { ty };
            let volatile = if self.chance(20) { "volatile " } else { "" };
            *self.allocas.borrow_mut() += &format!(
                "  {pointer} = alloca {}\n  store {volatile}{}, ptr {pointer}\n",
                spell(ty),
                self.constant(ty)
            );
            self.variables.borrow_mut().push(Val::new(ty, pointer));
        }
        let Val { ty, text: pointer } = self.choose(self.variables.borrow().clone());
        let old = self.emit(ty, format!("load {}, ptr {pointer}", spell(ty)));
        self.keep(old.clone());
        if self.chance(70) {
            self.line(format!("store {}, ptr {pointer}", self.formula_from(ty, self.chance(60).then_some(old))));
        }
    }

    pub fn define_global(&self) {
        let (ty, count, name) = (self.usual_int(), self.number(1..40), self.fresh("@global"));
        let (is_writable, align) = (self.chance(50), self.choose([ty.bits() / 8, 16]));
        let contents = match self.chance(25) {
            true => "zeroinitializer".into(),
            false => format!("[{}]", list((0..count).map(|_| self.constant(ty)))),
        };
        let linkage = self.choose(["internal", "private unnamed_addr", "dso_local", "hidden", "weak"]);
        let kind = if is_writable { "global" } else { "constant" };
        *self.globals.borrow_mut() +=
            &format!("{name} = {linkage} {kind} [{count} x {ty}] {contents}, align {align}\n");
        self.scope.borrow_mut().regions.push(Region::new(name, count * ty.bits() / 8, align, is_writable));
    }
}
