//! Compile units, and where in their trees each node's entry goes.

use gimli::constants::*;
use lowr_ir::GlobalId;
use lowr_ir::debug::{Field, Graph, Kind, Node, ProgramFlags};
use rustc_hash::FxHashMap;

use super::tree::{EntryId, Instance};
use super::{Part, Writer};

/// How many lexical blocks without entries a type or an import looks through. It then goes at the top of its unit.
const MOST_SKIPPED: usize = 1024;
/// In `Writer::known`, marks a scope whose own scope is being sought. To meet it again is to have found a cycle.
const SOUGHT: u32 = u32::MAX;

pub struct Unit<'a> {
    pub node: Node<'a>,
    /// Its own comes first.
    pub files: Vec<Option<Node<'a>>>,
    file_numbers: FxHashMap<[&'a [u8]; 2], u32>,
    numbers_by_node: FxHashMap<usize, u32>,
    pub functions: Vec<u32>,
}

/// For the key of each global variable's node, its expressions and their globals.
pub type Homes<'a> = FxHashMap<usize, Vec<(Option<Node<'a>>, GlobalId)>>;

pub fn path_of(file: Option<Node<'_>>) -> [&[u8]; 2] {
    [Field::Directory, Field::Name].map(|field| file.map_or(&[][..], |file| file.string(field)))
}

pub fn is_definition(subprogram: Node) -> bool {
    subprogram.kind == Kind::Subprogram && subprogram.word(Field::ProgramFlags) & ProgramFlags::Definition.bits() != 0
}

/// The tag of the node's entry, if it may have one.
pub fn tag_of(node: Node) -> Option<DwTag> {
    let stated = u16::try_from(node.word(Field::Tag)).ok().filter(|&tag| tag != 0).map(DwTag);
    let one_of = |tags: &[DwTag]| stated.filter(|tag| tags.contains(tag));
    match node.kind {
        Kind::Basic => one_of(&[DW_TAG_unspecified_type]).or(Some(DW_TAG_base_type)),
        Kind::Derived => one_of(&[
            DW_TAG_member,
            DW_TAG_pointer_type,
            DW_TAG_typedef,
            DW_TAG_const_type,
            DW_TAG_reference_type,
            DW_TAG_rvalue_reference_type,
            DW_TAG_volatile_type,
            DW_TAG_restrict_type,
            DW_TAG_atomic_type,
            DW_TAG_immutable_type,
            DW_TAG_ptr_to_member_type,
            DW_TAG_inheritance,
            DW_TAG_friend,
            DW_TAG_variable,
            DW_TAG_set_type,
            DW_TAG_template_alias,
        ]),
        Kind::Composite => one_of(&[
            DW_TAG_structure_type,
            DW_TAG_class_type,
            DW_TAG_union_type,
            DW_TAG_array_type,
            DW_TAG_enumeration_type,
            DW_TAG_variant_part,
        ]),
        Kind::ValueParameter => one_of(&[DW_TAG_GNU_template_parameter_pack, DW_TAG_GNU_template_template_param])
            .or(Some(DW_TAG_template_value_parameter)),
        Kind::Import => one_of(&[DW_TAG_imported_module, DW_TAG_imported_declaration]),
        Kind::Subrange => Some(DW_TAG_subrange_type),
        Kind::Enumerator => Some(DW_TAG_enumerator),
        Kind::Subroutine => Some(DW_TAG_subroutine_type),
        Kind::Subprogram => Some(DW_TAG_subprogram),
        Kind::Block => Some(DW_TAG_lexical_block),
        Kind::Namespace => Some(DW_TAG_namespace),
        Kind::Module => Some(DW_TAG_module),
        Kind::TypeParameter => Some(DW_TAG_template_type_parameter),
        Kind::LocalVariable if node.word(Field::Argument) != 0 => Some(DW_TAG_formal_parameter),
        Kind::LocalVariable | Kind::GlobalVariable => Some(DW_TAG_variable),
        Kind::Label => Some(DW_TAG_label),
        _ => None,
    }
}

impl<'a> Writer<'a> {
    pub fn write(&mut self) {
        self.add_units();
        self.begin_lists();
        self.add_functions();
        let homes = self.add_globals();
        let mut next = self.units.len();
        while next < self.tree.entries.len() {
            self.describe(EntryId::new(next), &homes);
            next += 1;
        }
        let units = (0..self.units.len()).map(EntryId::new);
        let units: Vec<_> = units.filter(|&unit| self.tree.children(unit).next().is_some()).collect();
        units.iter().for_each(|&unit| self.describe_unit(unit));
        self.end_lists();
        let [info, abbreviations, ..] = &mut self.parts;
        self.tree.write(&units, self.version, info, abbreviations);
    }

    fn add_units(&mut self) {
        for &id in &self.module.units {
            let Some(node) = Graph::of_module(&self.module.nodes).get(id).filter(|node| node.kind == Kind::Unit) else {
                self.is_damaged = true;
                continue;
            };
            if self.known(node).is_none() {
                let entry = self.tree.add(EntryId::NONE, DW_TAG_compile_unit, Some(node));
                self.register(node, entry);
                let (file, numbers_by_node) = (node.get_of(Field::File, Kind::File), FxHashMap::default());
                let file_numbers =
                    file.filter(|_| self.version == 5).map(|file| (path_of(Some(file)), 0)).into_iter().collect();
                self.units.push(Unit { node, files: vec![file], file_numbers, numbers_by_node, functions: Vec::new() });
            }
        }
    }

    /// Adds what each unit lists.
    fn add_globals(&mut self) -> Homes<'a> {
        let (mut homes, graph) = (Homes::default(), Graph::of_module(&self.module.nodes));
        let attached = self.module.variables.iter().filter_map(|&(global, id)| Some((graph.get(id)?, global)));
        let listed =
            self.units.iter().flat_map(|unit| unit.node.list(Field::Globals)).map(|pair| (pair, GlobalId::NONE));
        for (pair, global) in attached.chain(listed) {
            if let Some(variable) = pair.get_of(Field::Entity, Kind::GlobalVariable) {
                homes.entry(self.key(variable)).or_default().push((pair.get(Field::Expression), global));
            }
        }
        for unit in 0..self.units.len() as u32 {
            let node = self.units[unit as usize].node;
            if node.word(Field::Emission) == 0 {
                continue;
            }
            let variables = node.list(Field::Globals).filter_map(|pair| pair.get(Field::Entity));
            let types = node
                .list(Field::Elements)
                .chain(node.list(Field::Retained))
                .filter(|each| each.kind != Kind::Subprogram);
            variables.chain(types).for_each(|each| _ = self.entry_of(each, unit));
            node.list(Field::Imports).for_each(|import| self.add_import(import, unit));
        }
        homes
    }

    /// Units may share the node of an import, but each needs its own entry.
    pub fn add_import(&mut self, import: Node<'a>, unit: u32) {
        let entity = import.get(Field::Entity).and_then(|entity| self.entry_of(entity, unit));
        if let (Kind::Import, Some(tag), Some(_)) = (import.kind, tag_of(import), entity) {
            let parent = self.parent_of(import, unit);
            self.tree.add(parent, tag, Some(import));
        }
    }

    fn describe_unit(&mut self, id: EntryId) {
        let unit = &self.units[id.index()];
        let (node, file) = (unit.node, unit.files[0]);
        let (lines, ranges) = (self.write_lines(id.0), self.write_unit_ranges(id.0));
        self.tree.begin(id);
        self.string(DW_AT_producer, node, Field::Producer);
        self.tree.unless_zero(DW_AT_language, u16::try_from(node.word(Field::Language)).unwrap_or(0).into());
        for (name, field) in [(DW_AT_name, Field::Name), (DW_AT_comp_dir, Field::Directory)] {
            file.inspect(|&file| self.string(name, file, field));
        }
        self.tree.offset(DW_AT_stmt_list, Part::Lines, lines);
        if let Some(ranges) = ranges {
            self.tree.attribute(DW_AT_low_pc, DW_FORM_addr).address(0);
            self.tree.offset(DW_AT_ranges, Part::Ranges, ranges);
        }
        self.tree.end();
    }

    pub fn known(&self, node: Node) -> Option<EntryId> {
        let known = self.known[self.key(node)];
        known.checked_sub(1).filter(|_| node.kind != Kind::String && known != SOUGHT).map(EntryId)
    }

    pub fn register(&mut self, node: Node, entry: EntryId) {
        let key = self.key(node);
        self.known[key] = entry.0 + 1;
    }

    /// Each unit has its own entry for a namespace. Other nodes have one, in the first unit that asks for it.
    fn known_in(&self, node: Node, unit: u32) -> Option<EntryId> {
        match node.kind {
            Kind::Namespace | Kind::Module => self.own.get(&(self.key(node) as u32, unit)).copied().map(EntryId),
            _ => self.known(node),
        }
    }

    /// The unit that a subprogram names.
    pub fn unit_of(&self, subprogram: Node) -> Option<u32> {
        self.known(subprogram.get_of(Field::Unit, Kind::Unit)?).map(|entry| entry.0)
    }

    pub fn entry_of(&mut self, node: Node<'a>, unit: u32) -> Option<EntryId> {
        if let Some(known) = self.known_in(node, unit) {
            return Some(known);
        }
        if tag_of(node).is_none() || matches!(node.kind, Kind::Import | Kind::Subrange | Kind::Enumerator) {
            self.is_damaged = true;
            return None;
        }
        let parent = self.parent_of(node, unit);
        Some(self.add_entry(parent, node))
    }

    /// The node has a tag.
    fn add_entry(&mut self, parent: EntryId, node: Node<'a>) -> EntryId {
        let unit = self.tree[parent].unit;
        // In a cycle, it has become its own scope.
        if let Some(known) = self.known_in(node, unit) {
            return known;
        }
        let entry = self.tree.add(parent, tag_of(node).unwrap_or(DW_TAG_lexical_block), Some(node));
        match node.kind {
            Kind::Namespace | Kind::Module => _ = self.own.insert((self.key(node) as u32, unit), entry.0),
            _ => self.register(node, entry),
        }
        entry
    }

    /// The entry that the node's goes in, which is made if need be.
    pub fn parent_of(&mut self, mut node: Node<'a>, mut unit: u32) -> EntryId {
        // Only a variable or a label is worth a lexical block that has no code.
        let (mut path, wants_blocks) =
            (Vec::new(), matches!(node.kind, Kind::LocalVariable | Kind::Label | Kind::Block));
        let mut skipped = 0;
        let mut parent = loop {
            unit = self.unit_of(node).unwrap_or(unit);
            let is_outside = node.kind == Kind::Subprogram && node.get(Field::Declaration).is_some();
            let scope =
                node.get(Field::Scope).filter(|scope| !is_outside && !matches!(scope.kind, Kind::File | Kind::Unit));
            let Some(scope) = scope.filter(|_| skipped < MOST_SKIPPED) else { break EntryId(unit) };
            let key = self.key(scope);
            match (scope.kind, self.known_in(scope, unit)) {
                (_, Some(known)) => break known,
                (Kind::Block, _) if !wants_blocks => skipped += 1,
                (Kind::BlockFile, _) => skipped += 1,
                (
                    Kind::Block | Kind::Composite | Kind::Derived | Kind::Subprogram | Kind::Namespace | Kind::Module,
                    _,
                ) if tag_of(scope).is_some() && std::mem::replace(&mut self.known[key], SOUGHT) != SOUGHT => {
                    path.push(scope)
                }
                _ => {
                    self.is_damaged = true;
                    break EntryId(unit);
                }
            }
            node = scope;
        };
        while let Some(scope) = path.pop() {
            let key = self.key(scope);
            self.known[key] = 0;
            parent = self.add_entry(parent, scope);
        }
        parent
    }

    pub fn present_unit(&self) -> u32 {
        self.tree[self.tree.present].unit
    }

    fn describe(&mut self, id: EntryId, homes: &Homes<'a>) {
        self.tree.begin(id);
        let entry = self.tree[id];
        match self.node(entry.node.0, entry.node.1) {
            _ if entry.origin.is_some() => self.tree.reference(DW_AT_abstract_origin, entry.origin),
            Some(node) if node.kind == Kind::GlobalVariable && entry.tag == DW_TAG_variable => {
                self.global_variable(node, homes)
            }
            Some(node) => self.describe_node(entry.tag, node),
            None => {}
        }
        match entry.instance {
            Instance::Scope(function, scope) => self.describe_scope(function, scope),
            Instance::Local(function, local) => self.describe_local(function, local),
            Instance::None => {}
        }
        self.tree.end();
    }

    pub fn string(&mut self, name: DwAt, node: Node, field: Field) {
        let Some(string) = node.get_of(field, Kind::String).filter(|string| !string.text().is_empty()) else { return };
        let (key, strings) = (self.key(string), &mut self.parts[Part::Strings as usize]);
        if self.known[key] == 0 {
            self.known[key] = strings.offset().wrapping_add(1);
            strings.string(string.text());
        }
        self.tree.offset(name, Part::Strings, self.known[key].wrapping_sub(1));
    }

    /// The number that the unit's line table has for a file.
    pub fn file_number(&mut self, unit: u32, file: Option<Node<'a>>) -> u32 {
        let file = file.filter(|file| file.kind == Kind::File).or(self.units[unit as usize].files[0]);
        let (key, unit) = (file.map_or(usize::MAX - 1, |file| self.key(file)), &mut self.units[unit as usize]);
        *unit.numbers_by_node.entry(key).or_insert_with(|| {
            *unit.file_numbers.entry(path_of(file)).or_insert_with(|| {
                unit.files.push(file);
                unit.files.len() as u32 - 1
            })
        })
    }
}
