//! Collects the globals of a module.

use lowr_ir::{
    Address, Attributes, Convention, Global, GlobalId, GlobalKind, Linkage, Module, Span, Variable, Visibility,
};
use rustc_hash::FxHashMap;

use super::demands;
use super::initializer::{flatten, flatten_as};
use super::{AttributeList, AttributeSet, Class, Context, Intrinsic, Operand, TypeId, TypeKind};
use crate::error::ensure;
use crate::{Body, Error, Platform, Result};

/// What calls and bodies need to know of a function, beyond its `Global`.
#[derive(Clone, Copy, Default)]
pub struct Declaration {
    /// `TypeId::NONE` for a global that is not a function.
    pub ty: TypeId,
    pub convention: Convention,
    pub intrinsic: Option<Intrinsic>,
    pub personality: GlobalId,
    function: AttributeSet,
    result: AttributeSet,
    params: Span,
}

pub struct FunctionHeader<'a> {
    pub ty: TypeId,
    pub convention: Convention,
    pub attributes: AttributeList<'a>,
    /// The string attributes of the function itself, from `ModuleBuilder::add_strings`.
    pub strings: Strings,
    pub has_body: bool,
}

/// What the module states of a variable, beyond its `Global`.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub align_log2: Option<u8>,
    pub is_far: Option<bool>,
    pub strings: Strings,
}

/// Where data lies, beside the symbol of its function.
#[derive(Clone, Copy)]
pub enum Side {
    Prefix,
    Prologue,
}

/// A list of string attributes. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strings(u32);

/// A module without its bodies.
pub struct Unit<'a> {
    pub platform: &'a dyn Platform,
    pub module: Module,
    pub context: Context,
    pub bodies: Vec<Body>,
    declarations: Vec<Declaration>,
    param_attributes: Vec<AttributeSet>,
}

impl Unit<'_> {
    #[inline]
    pub fn declaration(&self, global: GlobalId) -> &Declaration {
        &self.declarations[global.index()]
    }

    #[inline]
    pub fn attributes(&self, declaration: &Declaration) -> AttributeList<'_> {
        let params = &self.param_attributes[declaration.params.range()];
        AttributeList { function: declaration.function, result: declaration.result, params }
    }
}

/// Globals get their ids in the order in which they are declared. Readers themselves fill in `bodies`, and all of
/// `module` but its `globals` and `attributes`.
pub struct ModuleBuilder<'a> {
    pub unit: Unit<'a>,
    /// The type of each variable's value.
    value_types: Vec<TypeId>,
    initialized_bytes: u64,
    string_lists: Vec<Vec<(String, String)>>,
    /// For each of `Module::attributes`, whether a body has passed the check with it.
    checked: Vec<bool>,
    attribute_ids: FxHashMap<(lowr_ir::FunctionFlags, Convention, Option<u8>, u8, Strings), u32>,
}

/// A global with nothing stated, for a reader to fill in and declare. Declaring sets its kind.
pub fn blank_global() -> Global {
    Global {
        name: Vec::new(),
        kind: GlobalKind::IFunc { resolver: GlobalId::NONE },
        linkage: Linkage::External,
        visibility: Visibility::Default,
        dso_local: false,
        unnamed_addr: Default::default(),
        tls: None,
        address_space: 0,
        align_log2: 0,
        section: None,
        comdat: None,
    }
}

impl<'a> ModuleBuilder<'a> {
    pub fn new(platform: &'a dyn Platform) -> Result<Self> {
        let mut context = Context::new(platform.data_layout())?;
        context.types.layout.all_ones_null = platform.spaces_with_all_ones_null();
        let unit = Unit {
            platform,
            module: Module::default(),
            context,
            bodies: Vec::new(),
            declarations: Vec::new(),
            param_attributes: Vec::new(),
        };
        Ok(Self {
            unit,
            value_types: Vec::new(),
            initialized_bytes: 0,
            string_lists: vec![Vec::new()],
            checked: Vec::new(),
            attribute_ids: FxHashMap::default(),
        })
    }

    fn declare(&mut self, mut global: Global, ty: TypeId, declaration: Declaration) -> GlobalId {
        let is_hidden = global.visibility != Visibility::Default && global.linkage != Linkage::ExternWeak;
        global.dso_local |= global.linkage.is_local() || is_hidden;
        self.unit.module.globals.push(global);
        self.unit.declarations.push(declaration);
        self.value_types.push(ty);
        GlobalId::new(self.value_types.len() - 1)
    }

    pub fn declare_variable(
        &mut self,
        mut global: Global,
        ty: TypeId,
        is_constant: bool,
        Properties { align_log2, is_far, strings }: Properties,
    ) -> GlobalId {
        let types = &self.unit.context.types;
        let size = types.size(ty).unwrap_or(0);
        let character_size = match types[ty].kind {
            TypeKind::Array { element: TypeId::I8, .. } => Some(1),
            TypeKind::Array { element: TypeId::I16, .. } => Some(2),
            TypeKind::Array { element: TypeId::I32, .. } => Some(4),
            _ => None,
        };
        let section_by_kind = self.strings(strings).to_vec();
        global.align_log2 = align_log2.unwrap_or(types[ty].align.preferred);
        global.kind = GlobalKind::Variable(Box::new(Variable {
            size,
            is_constant,
            character_size,
            initializer: None,
            is_undefined: false,
            is_far,
            section_by_kind,
        }));
        self.declare(global, ty, Declaration::default())
    }

    /// Registers string attributes, such as those of an attribute group, for any number of functions to share.
    pub fn add_strings(&mut self, strings: Vec<(String, String)>) -> Strings {
        if strings.is_empty() {
            return Strings::default();
        }
        self.string_lists.push(strings);
        Strings(self.string_lists.len() as u32 - 1)
    }

    pub fn strings(&self, strings: Strings) -> &[(String, String)] {
        &self.string_lists[strings.0 as usize]
    }

    pub fn declare_function(&mut self, mut global: Global, header: &FunctionHeader) -> Result<GlobalId> {
        let &FunctionHeader { ty, convention, attributes: list, strings, has_body } = header;
        self.unit.context.types.function(ty)?;
        let super::AttributeSet { function: flags, stack_align_log2, least_vscale_log2, .. } = list.function;
        let attributes = *self
            .attribute_ids
            .entry((flags, convention, stack_align_log2, least_vscale_log2, strings))
            .or_insert_with(|| {
                let strings = self.string_lists[strings.0 as usize].clone();
                self.unit.module.attributes.push(Attributes {
                    flags,
                    convention,
                    stack_align_log2,
                    least_vscale_log2,
                    strings,
                });
                self.unit.module.attributes.len() as u32 - 1
            });
        self.checked.resize(self.unit.module.attributes.len(), false);
        global.kind = GlobalKind::Function { attributes, has_body };
        if global.is_definition() && !std::mem::replace(&mut self.checked[attributes as usize], true) {
            demands::check_attributes(&self.unit.module.attributes[attributes as usize])
                .map_err(|error| error.about(String::from_utf8_lossy(&global.name)))?;
        }
        let params = Span::append(&mut self.unit.param_attributes, list.params.iter().copied());
        let (function, result) = (list.function, list.result);
        Ok(self.declare(global, ty, Declaration { ty, convention, function, result, params, ..Declaration::default() }))
    }

    pub fn declare_alias(&mut self, mut global: Global, ty: TypeId) -> GlobalId {
        let size = self.unit.context.types.size(ty).ok();
        global.kind = GlobalKind::Alias { target: GlobalId::NONE, offset: 0, size };
        self.declare(global, ty, Declaration::default())
    }

    pub fn declare_ifunc(&mut self, mut global: Global) -> GlobalId {
        global.kind = GlobalKind::IFunc { resolver: GlobalId::NONE };
        self.declare(global, TypeId::NONE, Declaration::default())
    }

    /// Gives a variable its initializer, an alias its target, an ifunc its resolver or a function its personality.
    pub fn define(&mut self, id: GlobalId, value: Operand) -> Result<()> {
        let context = &self.unit.context;
        let is_list = matches!(&self.unit.module[id].name[..], b"llvm.used" | b"llvm.compiler.used");
        match &mut self.unit.module.globals[id.index()].kind {
            GlobalKind::Variable(variable) => {
                context.types.expect(value.ty, self.value_types[id.index()])?;
                context.types.size(value.ty)?;
                ensure!(!context.types[value.ty].scalable, "a global cannot hold a scalable vector");
                let initializer =
                    variable.initializer.insert(flatten_as(context, value, is_list, self.initialized_bytes)?);
                self.initialized_bytes += initializer.bytes.len() as u64;
                variable.is_undefined = value.form == super::Form::Undef;
            }
            GlobalKind::Alias { target, offset, .. } => (*target, *offset) = aliasee(context, value)?,
            GlobalKind::IFunc { resolver } => *resolver = aliasee(context, value)?.0,
            GlobalKind::Function { .. } => {
                let personality = aliasee(context, value).map_or(GlobalId::NONE, |(global, _)| global);
                self.unit.declarations[id.index()].personality = personality;
            }
        }
        Ok(())
    }

    pub fn surround(&mut self, function: GlobalId, side: Side, value: Operand) -> Result<()> {
        const LARGEST: u64 = 1 << 24;
        let size = self.unit.context.types.size(value.ty)?;
        if size > LARGEST {
            return Err(Error::unsupported("more than 16 MiB of prefix or prologue data"));
        }
        let mut data = flatten(&self.unit.context, value)?;
        data.bytes.resize(size as usize, 0);
        let surroundings = self.unit.module.surroundings.entry(function).or_default();
        match side {
            Side::Prefix => surroundings.prefix = data,
            Side::Prologue if data.relocations.is_empty() => surroundings.prologue = data.bytes,
            Side::Prologue => return Err(Error::unsupported("addresses in prologue data")),
        }
        Ok(())
    }

    /// The `Access::scope` for the name of a synchronization scope.
    pub fn sync_scope(&mut self, name: &[u8]) -> Result<u8> {
        let scopes = &mut self.unit.module.sync_scopes;
        if let Some(scope) = known_sync_scope(scopes, name) {
            return Ok(scope);
        }
        scopes.push(String::from_utf8_lossy(name).into_owned());
        (scopes.len() + 1).try_into().map_err(|_| Error::unsupported("more than 254 synchronization scopes"))
    }

    /// Makes each alias name a global that is no alias. `finish` does this, but reports no position.
    pub fn resolve_alias(&mut self, alias: GlobalId) -> Result<()> {
        let globals = &mut self.unit.module.globals;
        let mut chain = Vec::new();
        let mut end = alias;
        while let GlobalKind::Alias { target, .. } = globals[end.index()].kind {
            let name = || String::from_utf8_lossy(&globals[alias.index()].name);
            ensure!(target.is_some() && chain.len() < globals.len(), "the alias '{}' leads to no definition", name());
            chain.push(end);
            end = target;
        }
        let mut total = 0i64;
        for link in chain.into_iter().rev() {
            if let GlobalKind::Alias { target, offset, .. } = &mut globals[link.index()].kind {
                total = total.wrapping_add(*offset);
                (*target, *offset) = (end, total);
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Unit<'a>> {
        for index in 0..self.value_types.len() {
            self.resolve_alias(GlobalId::new(index))?;
            let global = &self.unit.module.globals[index];
            ensure!(global.kind != GlobalKind::IFunc { resolver: GlobalId::NONE }, "an ifunc has no resolver");
            if matches!(global.kind, GlobalKind::Function { .. }) {
                self.unit.declarations[index].intrinsic = Intrinsic::named(&global.name, self.unit.platform);
            }
        }
        demands::check_flags(&self.unit.module)?;
        self.unit.context.share();
        Ok(self.unit)
    }
}

/// The `Access::scope` for a name that is built in or among `scopes`.
pub fn known_sync_scope(scopes: &[String], name: &[u8]) -> Option<u8> {
    let names = ["", "singlethread"].into_iter().chain(scopes.iter().map(String::as_str));
    names.into_iter().position(|known| known == String::from_utf8_lossy(name))?.try_into().ok()
}

fn aliasee(context: &Context, mut value: Operand) -> Result<(GlobalId, i64)> {
    context.types.scalar_of_class(value.ty, Class::Pointer)?;
    while let Some(super::Node::Expression { operation: super::Operation::Cast(..), operands, .. }) =
        context.node(value)
    {
        value = context.operands_at(operands)[0];
    }
    match context.symbol(value) {
        Some(super::Symbol { target: Address::Global(global), minus: None, addend, .. }) => Ok((global, addend)),
        _ => Err(Error::unsupported("an alias of anything but a global plus an offset")),
    }
}
