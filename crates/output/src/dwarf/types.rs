//! The attributes and children that each kind of node gives its entry.

#![allow(non_upper_case_globals, reason = "DWARF's constants keep their spelling in patterns")]

use gimli::constants::*;
use lowr_ir::GlobalId;
use lowr_ir::debug::{Field, Kind, Node, NodeFlags as Flags, ProgramFlags, operation};

use super::tree::EntryId;
use super::units::{Homes, is_definition, tag_of};
use super::{Contents, Writer};
use crate::symbols::Home;

fn flags(node: Node) -> Flags {
    Flags::from_bits_retain(node.word(Field::Flags))
}

fn is_signed(ty: Option<Node>) -> bool {
    let is_pointer = |ty: &Node| matches!(tag_of(*ty), Some(DW_TAG_pointer_type | DW_TAG_reference_type));
    let last = ty.into_iter().flat_map(Node::underlying).find(|ty| ty.kind == Kind::Basic || is_pointer(ty));
    last.is_some_and(|ty| matches!(DwAte(ty.word(Field::Encoding) as u8), DW_ATE_signed | DW_ATE_signed_char))
}

/// The result and then the parameters of a subprogram or its type. A null one is `void`, or else `...`.
fn signature(node: Node) -> impl Iterator<Item = Option<Node>> {
    let ty = if node.kind == Kind::Subroutine { Some(node) } else { node.get_of(Field::Type, Kind::Subroutine) };
    ty.and_then(|ty| ty.get(Field::Elements)).into_iter().flat_map(Node::operands)
}

impl<'a> Writer<'a> {
    pub fn describe_node(&mut self, tag: DwTag, node: Node<'a>) {
        match (node.kind, tag) {
            (Kind::LocalVariable, _) => self.declaration(node),
            // The node is the type of a parameter.
            (_, DW_TAG_formal_parameter) => {
                self.refer(DW_AT_type, Some(node));
                self.tree.flag(DW_AT_artificial, flags(node).contains(Flags::Artificial));
            }
            (_, DW_TAG_variant) => self.variant(node),
            (Kind::Basic, _) => self.basic(tag, node),
            (Kind::Derived, DW_TAG_member | DW_TAG_inheritance | DW_TAG_variable) => self.member(tag, node),
            (Kind::Derived, DW_TAG_friend) => self.refer(DW_AT_friend, node.get(Field::Type)),
            (Kind::Derived, _) => self.derived(tag, node),
            (Kind::Composite, _) => self.composite(tag, node),
            (Kind::Subroutine, _) => self.routine(node, true),
            (Kind::Subprogram, _) => self.subprogram(node),
            (Kind::Subrange, _) => self.subrange(node),
            (Kind::Enumerator, _) => self.enumerator(node),
            (Kind::TypeParameter | Kind::ValueParameter, _) => self.template_parameter(tag, node),
            (Kind::Namespace | Kind::Module, _) => {
                self.string(DW_AT_name, node, Field::Name);
                self.tree.flag(DW_AT_export_symbols, node.word(Field::IsInline) & 2 != 0);
            }
            (Kind::Import, _) => {
                self.declaration(node);
                self.refer(DW_AT_import, node.get(Field::Entity));
            }
            (Kind::Label, _) => self.declaration(node),
            _ => {}
        }
    }

    fn refer(&mut self, name: DwAt, node: Option<Node<'a>>) {
        let is_type =
            |node: &Node| matches!(node.kind, Kind::Basic | Kind::Derived | Kind::Composite | Kind::Subroutine);
        let fitting = node.filter(|node| name != DW_AT_type || is_type(node));
        self.is_damaged |= fitting.is_some() != node.is_some();
        if let Some(entry) = fitting.and_then(|node| self.entry_of(node, self.present_unit())) {
            self.tree.reference(name, entry);
        }
    }

    fn add_child(&mut self, node: Node<'a>) -> Option<EntryId> {
        let tag = tag_of(node);
        self.is_damaged |= tag.is_none();
        Some(self.tree.add(self.tree.present, tag?, Some(node)))
    }

    fn source_line(&mut self, node: Node<'a>) {
        if node.word(Field::Line) != 0 {
            let file = self.file_number(self.present_unit(), node.get(Field::File));
            self.tree.number(DW_AT_decl_file, file.into());
            self.tree.number(DW_AT_decl_line, node.word(Field::Line));
        }
    }

    /// The attributes that most kinds have alike.
    fn declaration(&mut self, node: Node<'a>) {
        self.string(DW_AT_name, node, Field::Name);
        self.source_line(node);
        if node.kind != Kind::Subprogram {
            self.refer(DW_AT_type, node.get(Field::Type));
        }
        self.tree.unless_zero(DW_AT_alignment, node.word(Field::Align) / 8);
        let access = [DwAccess(0), DW_ACCESS_private, DW_ACCESS_protected, DW_ACCESS_public];
        self.tree.unless_zero(DW_AT_accessibility, access[(flags(node) & Flags::Public).bits() as usize].0.into());
        let is_member = node.kind != Kind::Derived || self.tree[self.tree.present].tag == DW_TAG_member;
        self.tree.flag(DW_AT_artificial, is_member && flags(node).contains(Flags::Artificial));
    }

    fn bits(node: Node, field: Field) -> u64 {
        node.number(field).unwrap_or(0) as u64
    }

    fn basic(&mut self, tag: DwTag, node: Node<'a>) {
        self.string(DW_AT_name, node, Field::Name);
        if tag == DW_TAG_base_type {
            let bits = Self::bits(node, Field::Size);
            self.tree.number(DW_AT_encoding, node.word(Field::Encoding));
            self.tree.number(DW_AT_byte_size, bits.div_ceil(8));
            self.tree.unless_zero(DW_AT_bit_size, if bits.is_multiple_of(8) { 0 } else { bits });
        }
    }

    fn derived(&mut self, tag: DwTag, node: Node<'a>) {
        self.declaration(node);
        match tag {
            DW_TAG_ptr_to_member_type => self.refer(DW_AT_containing_type, node.get(Field::Extra)),
            DW_TAG_template_alias => self.template_parameters(node, Field::Extra),
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {}
            _ => self.tree.unless_zero(DW_AT_byte_size, Self::bits(node, Field::Size) / 8),
        }
    }

    fn member(&mut self, tag: DwTag, node: Node<'a>) {
        self.declaration(node);
        let (flags, offset) = (flags(node), Self::bits(node, Field::Offset));
        if flags.contains(Flags::StaticMember) || tag == DW_TAG_variable {
            self.tree.flag(DW_AT_external, true);
            self.tree.flag(DW_AT_declaration, true);
            self.constant(DW_AT_const_value, node.get(Field::Extra), is_signed(node.get(Field::Type)));
        } else if flags.contains(Flags::Virtual) {
            // The offset is that in the virtual table, in bytes, of the distance to the base.
            let mut out = Contents::default();
            out.bytes.extend([DW_OP_dup.0, DW_OP_deref.0, DW_OP_constu.0]);
            out.unsigned(offset);
            out.bytes.extend([DW_OP_minus.0, DW_OP_deref.0, DW_OP_plus.0]);
            self.tree.expression(DW_AT_data_member_location, &out.bytes);
            self.tree.number(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
        } else if flags.contains(Flags::BitField) {
            self.tree.number(DW_AT_bit_size, Self::bits(node, Field::Size));
            self.tree.number(DW_AT_data_bit_offset, offset);
        } else {
            self.tree.number(DW_AT_data_member_location, offset / 8);
        }
    }

    fn constant(&mut self, name: DwAt, node: Option<Node>, is_signed: bool) {
        if let Some((node, number)) = node.and_then(|node| Some((node, node.constant(is_signed)?))) {
            self.integer(name, number, is_signed, node.words()[0] > 64);
        }
    }

    fn integer(&mut self, name: DwAt, number: i128, is_signed: bool, is_wide: bool) {
        match (i64::try_from(number), u64::try_from(number)) {
            (Ok(number), _) if is_signed && !is_wide => self.tree.attribute(name, DW_FORM_sdata).signed(number),
            (_, Ok(number)) if !is_wide => self.tree.attribute(name, DW_FORM_udata).unsigned(number),
            _ => self.tree.attribute(name, DW_FORM_block1).bytes.extend([16].into_iter().chain(number.to_le_bytes())),
        }
    }

    fn composite(&mut self, tag: DwTag, node: Node<'a>) {
        self.declaration(node);
        let (flags, present) = (flags(node), self.tree.present);
        self.tree.flag(DW_AT_declaration, flags.contains(Flags::FwdDecl));
        self.tree.flag(DW_AT_GNU_vector, flags.contains(Flags::Vector));
        self.tree.flag(DW_AT_enum_class, flags.contains(Flags::EnumClass));
        self.tree.flag(DW_AT_export_symbols, flags.contains(Flags::ExportSymbols));
        let has_size = match tag {
            DW_TAG_array_type => flags.contains(Flags::Vector),
            DW_TAG_variant_part => false,
            DW_TAG_enumeration_type => Self::bits(node, Field::Size) != 0,
            _ => !flags.contains(Flags::FwdDecl),
        };
        if has_size {
            self.tree.number(DW_AT_byte_size, Self::bits(node, Field::Size).div_ceil(8));
        }
        for (flag, convention) in
            [(Flags::TypePassByValue, DW_CC_pass_by_value), (Flags::TypePassByReference, DW_CC_pass_by_reference)]
        {
            if flags & (Flags::TypePassByValue | Flags::TypePassByReference) == flag {
                self.tree.number(DW_AT_calling_convention, convention.0.into());
            }
        }
        self.refer(DW_AT_containing_type, node.get(Field::Holder));
        if let Some(discriminator) =
            node.get_of(Field::Discriminator, Kind::Derived).and_then(|node| self.add_child(node))
        {
            self.tree.reference(DW_AT_discr, discriminator);
        }
        self.template_parameters(node, Field::Parameters);
        for element in node.list(Field::Elements) {
            match element.kind {
                Kind::Derived if tag == DW_TAG_variant_part => {
                    _ = self.tree.add(present, DW_TAG_variant, Some(element))
                }
                Kind::Subrange | Kind::Enumerator => _ = self.add_child(element),
                Kind::Derived
                    if !self::flags(element).contains(Flags::StaticMember)
                        && tag_of(element) != Some(DW_TAG_typedef) =>
                {
                    _ = self.add_child(element)
                }
                Kind::Composite if tag_of(element) == Some(DW_TAG_variant_part) => {
                    if self.known(element).is_none()
                        && let Some(entry) = self.add_child(element)
                    {
                        self.register(element, entry);
                    }
                }
                Kind::Other => {}
                _ => _ = self.entry_of(element, self.present_unit()),
            }
        }
    }

    /// The node is the variant's one member.
    fn variant(&mut self, node: Node<'a>) {
        let (owner, id) = self.tree[self.tree[self.tree.present].parent].node;
        let is_signed = is_signed(self.node(owner, id).and_then(|part| part.get(Field::Discriminator)));
        if let Some(number) = node.get(Field::Extra).and_then(|value| value.constant(is_signed)) {
            let is_wide = i64::try_from(number).is_err() && u64::try_from(number).is_err();
            self.integer(DW_AT_discr_value, number, is_signed, is_wide);
        }
        self.add_child(node);
    }

    fn enumerator(&mut self, node: Node<'a>) {
        self.string(DW_AT_name, node, Field::Name);
        let (is_signed, unused) = (node.word(Field::IsUnsigned) & 2 == 0, 128 - node.word(Field::Width).clamp(1, 128));
        let bits = (u128::from(node.word(Field::High)) << 64 | u128::from(node.word(Field::Low))) << unused;
        let number = if is_signed { bits as i128 >> unused } else { (bits >> unused) as i128 };
        self.integer(DW_AT_const_value, number, is_signed, !is_signed && number < 0);
    }

    fn subrange(&mut self, node: Node<'a>) {
        let names = [DW_AT_lower_bound, DW_AT_count, DW_AT_upper_bound, DW_AT_byte_stride];
        for (name, field) in names.into_iter().zip([Field::Lower, Field::Count, Field::Upper, Field::Stride]) {
            match (node.number(field), node.get(field)) {
                (Some(-1), _) if field == Field::Count => {}
                (Some(0), _) if field == Field::Lower => {}
                (Some(number), _) => self.integer(name, number.into(), number < 0, false),
                (_, Some(expression)) if expression.kind == Kind::Expression => {
                    plain_expression(expression.operations()).inspect(|bytes| self.tree.expression(name, bytes));
                }
                (_, Some(variable)) if matches!(variable.kind, Kind::LocalVariable | Kind::GlobalVariable) => {
                    self.known(variable).inspect(|&entry| self.tree.reference(name, entry));
                }
                _ => {}
            }
        }
    }

    fn template_parameters(&mut self, node: Node<'a>, field: Field) {
        let parameters =
            node.list(field).filter(|each| matches!(each.kind, Kind::TypeParameter | Kind::ValueParameter));
        parameters.for_each(|parameter| _ = self.add_child(parameter));
    }

    fn template_parameter(&mut self, tag: DwTag, node: Node<'a>) {
        self.declaration(node);
        self.tree.flag(DW_AT_default_value, self.version == 5 && node.word(Field::IsDefault) != 0);
        let is_in_pack = self.tree[self.tree[self.tree.present].parent].tag == DW_TAG_GNU_template_parameter_pack;
        match node.get(Field::Value).map(|value| (value.kind, value.words())) {
            Some((Kind::Tuple, _)) if tag == DW_TAG_GNU_template_parameter_pack && !is_in_pack => {
                self.template_parameters(node, Field::Value)
            }
            Some((Kind::String, _)) => self.string(DW_AT_GNU_template_name, node, Field::Value),
            Some((Kind::Global, &[id, 0, ..])) => {
                let mut out = Contents { address_size: self.tree.values.address_size, ..Contents::default() };
                if self.address_of(GlobalId(id as u32), &mut out) {
                    out.bytes.push(DW_OP_stack_value.0);
                    self.location(&out);
                }
            }
            _ => self.constant(DW_AT_const_value, node.get(Field::Value), is_signed(node.get(Field::Type))),
        }
    }

    /// What a subprogram and the type of one have alike.
    fn routine(&mut self, node: Node<'a>, lists_parameters: bool) {
        let (flags, language) = (flags(node), self.units[self.present_unit() as usize].node.word(Field::Language));
        // C89, C, C99, Objective-C, C11 and C17.
        let is_c = matches!(language, 0x01 | 0x02 | 0x0c | 0x10 | 0x1d | 0x2c);
        let is_vague = || signature(node).skip(1).map(|ty| ty.is_none()).eq([true]);
        let is_prototyped = if node.kind == Kind::Subroutine { !is_vague() } else { flags.contains(Flags::Prototyped) };
        self.tree.flag(DW_AT_prototyped, is_c && is_prototyped);
        self.refer(DW_AT_type, signature(node).next().flatten());
        self.tree.flag(DW_AT_reference, flags.contains(Flags::LValueReference));
        self.tree.flag(DW_AT_rvalue_reference, flags.contains(Flags::RValueReference));
        let convention = node.get(Field::Type).unwrap_or(node).word(Field::Convention);
        self.tree
            .unless_zero(DW_AT_calling_convention, if convention == DW_CC_normal.0.into() { 0 } else { convention });
        self.parameters(node, lists_parameters);
    }

    /// A definition has variables for its parameters instead.
    fn parameters(&mut self, node: Node<'a>, lists_parameters: bool) {
        let present = self.tree.present;
        for ty in signature(node).skip(1).filter(|ty| lists_parameters || ty.is_none()) {
            let ty = ty.filter(|ty| ty.kind != Kind::LocalVariable);
            self.tree.add(
                present,
                if ty.is_some() { DW_TAG_formal_parameter } else { DW_TAG_unspecified_parameters },
                ty,
            );
        }
        let first = self.tree.children(present).find(|&child| self.tree[child].tag == DW_TAG_formal_parameter);
        let is_object = |&first: &EntryId| {
            let (owner, id) = self.tree[first].node;
            self.node(owner, id).is_some_and(|first| flags(first).contains(Flags::ObjectPointer))
        };
        if let Some(first) = first.filter(is_object).filter(|_| node.kind == Kind::Subprogram) {
            self.tree.reference(DW_AT_object_pointer, first);
        }
    }

    fn subprogram(&mut self, node: Node<'a>) {
        let (own, is_defined) = (ProgramFlags::from_bits_retain(node.word(Field::ProgramFlags)), is_definition(node));
        self.tree.unless_zero(DW_AT_inline, if self.is_abstract[self.key(node)] { DW_INL_inlined.0.into() } else { 0 });
        let declaration = node
            .get_of(Field::Declaration, Kind::Subprogram)
            .filter(|&other| !is_definition(other) && other.get(Field::Declaration).is_none());
        if let Some(declaration) = declaration {
            self.refer(DW_AT_specification, Some(declaration));
            if declaration.string(Field::LinkageName).is_empty() {
                self.string(DW_AT_linkage_name, node, Field::LinkageName);
            }
            if [Field::Line, Field::File].iter().any(|&field| node.word(field) != declaration.word(field)) {
                self.source_line(node);
            }
            let [result, declared] = [node, declaration].map(|each| signature(each).next().flatten());
            self.refer(DW_AT_type, result.filter(|result| Some(result.id) != declared.map(|declared| declared.id)));
            self.parameters(node, false);
            return self.template_parameters(node, Field::Parameters);
        }
        self.string(DW_AT_linkage_name, node, Field::LinkageName);
        self.declaration(node);
        self.routine(node, !is_defined);
        self.template_parameters(node, Field::Parameters);
        let virtuality = (own & (ProgramFlags::Virtual | ProgramFlags::PureVirtual)).bits();
        if virtuality != 0 {
            self.tree.number(DW_AT_virtuality, virtuality);
            let index = node.word(Field::VirtualIndex) as u32;
            let slot = plain_expression(&[DW_OP_constu.0.into(), index.into()]).filter(|_| index != u32::MAX);
            slot.inspect(|slot| self.tree.expression(DW_AT_vtable_elem_location, slot));
            self.refer(DW_AT_containing_type, node.get(Field::Holder));
        }
        self.tree.flag(DW_AT_declaration, !is_defined);
        self.tree.flag(DW_AT_external, !own.contains(ProgramFlags::LocalToUnit));
        self.tree.flag(DW_AT_main_subprogram, own.contains(ProgramFlags::MainSubprogram));
        self.tree.flag(DW_AT_deleted, self.version == 5 && own.contains(ProgramFlags::Deleted));
        self.tree.flag(DW_AT_explicit, flags(node).contains(Flags::Explicit));
        self.tree.flag(DW_AT_noreturn, flags(node).contains(Flags::NoReturn));
    }

    pub fn global_variable(&mut self, node: Node<'a>, homes: &Homes<'a>) {
        match node.get_of(Field::Declaration, Kind::Derived) {
            Some(member) => {
                self.refer(DW_AT_specification, Some(member));
                self.refer(
                    DW_AT_type,
                    node.get(Field::Type).filter(|_| node.word(Field::Type) != member.word(Field::Type)),
                );
            }
            None => {
                self.declaration(node);
                self.tree.flag(DW_AT_external, node.word(Field::IsLocal) == 0);
            }
        }
        self.string(DW_AT_linkage_name, node, Field::LinkageName);
        self.tree.flag(DW_AT_declaration, node.word(Field::IsDefinition) == 0);
        self.template_parameters(node, Field::Parameters);

        let parts = homes.get(&self.key(node)).into_iter().flatten();
        let mut parts: Vec<_> = parts
            .map(|&(expression, global)| (operation::split_fragment(expression.map_or(&[], Node::operations)), global))
            .collect();
        parts.sort_by_key(|&((_, fragment), global)| (fragment, global));
        let (mut out, mut done) = (Contents { address_size: self.tree.values.address_size, ..Contents::default() }, 0);
        for ((operations, fragment), global) in parts {
            let is_constant = matches!(*operations, [push, _, end] if [DW_OP_constu, DW_OP_consts].contains(&DwOp(push as u8)) && end == DW_OP_stack_value.0.into());
            if let (true, None, true) = (is_constant, fragment, global.is_none() && out.bytes.is_empty()) {
                let is_signed = is_signed(node.get(Field::Type));
                let number = if is_signed { (operations[1] as i64).into() } else { operations[1].into() };
                return self.integer(DW_AT_const_value, number, is_signed, false);
            }
            let [start, bits] = fragment.unwrap_or([0, 0]);
            let Some(bytes) =
                plain_expression(operations).filter(|_| start >= done && (is_constant || self.is_placed(global)))
            else {
                continue;
            };
            piece(start - done, &mut out);
            if !is_constant || global.is_some() {
                self.address_of(global, &mut out);
            }
            out.bytes.extend(bytes);
            piece(bits, &mut out);
            done = start.saturating_add(bits);
            if fragment.is_none() {
                break;
            }
        }
        if done != 0 {
            let size = node
                .get(Field::Type)
                .into_iter()
                .flat_map(Node::underlying)
                .map(|ty| Self::bits(ty, Field::Size))
                .find(|&size| size != 0);
            piece(size.unwrap_or(0).saturating_sub(done), &mut out);
        }
        self.location(&out);
    }

    /// Whether the global is defined here, where a debugger can find it.
    pub fn is_placed(&self, id: GlobalId) -> bool {
        self.layout.module.globals.get(id.index()).is_some_and(|global| {
            self.layout.symbols.get(id).home != Home::Undefined
                && (global.tls.is_none() || self.layout.thread_offset().is_some())
        })
    }

    /// Appends the operations that push the address, if it is known.
    fn address_of(&self, id: GlobalId, out: &mut Contents) -> bool {
        if !self.is_placed(id) {
            return false;
        }
        if self.layout.module[id].tls.is_none() {
            out.bytes.push(DW_OP_addr.0);
            out.field(super::Field::Global(id));
        } else {
            out.bytes.push(if out.address_size == 8 { DW_OP_const8u } else { DW_OP_const4u }.0);
            out.field(super::Field::ThreadOffset(id));
            out.bytes.push(if self.version == 5 { DW_OP_form_tls_address } else { DW_OP_GNU_push_tls_address }.0);
        }
        true
    }

    fn location(&mut self, expression: &Contents) {
        if !expression.bytes.is_empty() {
            self.tree.expression(DW_AT_location, &expression.bytes);
            let start = self.tree.values.offset() - expression.offset();
            self.tree.values.fields.extend(expression.fields.iter().map(|&(at, field)| (start + at, field)));
        }
    }
}

fn piece(bits: u64, out: &mut Contents) {
    let mut expression = crate::Expressions::default();
    expression.end_piece(bits);
    out.bytes.extend(expression.bytes);
}

/// The bytes of operations that name no value of a function, if they are all DWARF's own.
fn plain_expression(operations: &[u64]) -> Option<Vec<u8>> {
    let mut out = Contents::default();
    for words in operation::each(operations) {
        let op = DwOp(words[0].try_into().ok()?);
        out.bytes.push(op.0);
        match (op, words) {
            (DW_OP_constu | DW_OP_plus_uconst, &[_, number]) => out.unsigned(number),
            (DW_OP_consts, &[_, number]) => out.signed(number as i64),
            (DW_OP_deref_size, &[_, bytes]) => out.bytes.push(bytes as u8),
            (DW_OP_bregx, &[_, register, offset]) => {
                out.unsigned(register);
                out.signed(offset as i64);
            }
            (
                DW_OP_deref | DW_OP_stack_value | DW_OP_push_object_address | DW_OP_dup | DW_OP_swap | DW_OP_over,
                [_],
            ) => {}
            _ if (DW_OP_abs.0..=DW_OP_xor.0).contains(&op.0) || (DW_OP_lit0.0..=DW_OP_lit31.0).contains(&op.0) => {}
            _ => return None,
        }
    }
    Some(out.bytes)
}
