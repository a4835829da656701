//! The entries for a function's code: its scopes, inlined calls, variables and labels.
//!
//! A subprogram whose only instance is one function has one tree. Any other has an abstract tree, to which the tree of
//! each instance refers.

use gimli::constants::*;
use lowr_ir::debug::{Field, Kind, Location, Node};

use super::info::Whereabouts;
use super::tree::{EntryId, Instance};
use super::units::{is_definition, tag_of};
use super::{Function, Part, Writer};

impl<'a> Writer<'a> {
    /// The function's subprogram and unit, if it has code and both are sound.
    fn home(&self, function: &Function<'a>) -> Option<(Node<'a>, u32)> {
        let node = function.graph.get(function.info.scopes[0].node).filter(|&node| is_definition(node))?;
        Some((node, self.unit_of(node)?))
    }

    pub fn add_functions(&mut self) {
        let all = (0..self.layout.functions.len() as u32).filter_map(|index| self.function(index));
        let functions: Vec<_> = all.filter(|function| !function.info.scopes[0].ranges.is_empty()).collect();
        let mut has_instance = vec![false; self.known.len()];
        for function in &functions {
            let scopes = function.info.scopes.iter().filter(|scope| !scope.ranges.is_empty());
            for (scope, node) in scopes.filter_map(|scope| Some((scope, function.graph.get(scope.node)?))) {
                let key = self.key(node);
                self.is_abstract[key] |= node.kind == Kind::Subprogram
                    && (scope.inlined_at.is_some() || std::mem::replace(&mut has_instance[key], true));
            }
        }
        let mut imports = Vec::new();
        for function in &functions {
            match self.home(function) {
                Some((_, unit)) => {
                    self.units[unit as usize].functions.push(function.index);
                    self.add_function(function, unit, &mut imports);
                }
                None => self.is_damaged = true,
            }
            self.is_damaged |= function.info.is_damaged;
        }
        imports.into_iter().for_each(|(import, unit)| self.add_import(import, unit));
    }

    /// The subprogram's own entry. An abstract one gets its parameters in order, whichever an instance has.
    fn subprogram_entry(&mut self, node: Node<'a>, unit: u32, imports: &mut Vec<(Node<'a>, u32)>) -> Option<EntryId> {
        let entry = self.entry_of(node, unit)?;
        if self.begun.insert(entry) {
            let unit = self.tree[entry].unit;
            let mut retained: Vec<_> = node.list(Field::Elements).collect();
            retained.sort_by_key(|each| each.word(Field::Argument).wrapping_sub(1));
            for each in retained {
                match each.kind {
                    Kind::Import => imports.push((each, unit)),
                    Kind::LocalVariable if self.is_abstract[self.key(node)] => _ = self.entry_of(each, unit),
                    _ => {}
                }
            }
        }
        Some(entry)
    }

    fn add_function(&mut self, function: &Function<'a>, unit: u32, imports: &mut Vec<(Node<'a>, u32)>) {
        let info = function.info;
        let mut has_locals = vec![false; info.scopes.len()];
        info.locals.iter().for_each(|local| has_locals[local.scope as usize] = true);
        // For each scope: the entry that takes its children, and whether there is an abstract tree.
        let mut parents = vec![(EntryId(unit), false); info.scopes.len()];
        let mut by_scope: Vec<_> = (0..).zip(&info.locals).collect();
        by_scope.sort_by_key(|(_, local)| local.scope);
        let mut locals = by_scope.into_iter().peekable();
        for (number, scope) in (0..).zip(&info.scopes).filter(|(_, scope)| !scope.ranges.is_empty()) {
            let (mut parent, mut has_abstract) = parents[scope.parent as usize];
            let instance = Instance::Scope(function.index, number);
            match function.graph.get(scope.node) {
                Some(node) if node.kind == Kind::Subprogram => {
                    let Some(own) = self.subprogram_entry(node, unit, imports) else { return };
                    let key = self.key(node);
                    has_abstract = self.is_abstract[key];
                    parent = match (has_abstract, number) {
                        // Its scope may have been a type of another unit.
                        (false, _) if self.tree[own].unit == unit => own,
                        (_, 0) => self.tree.add(parent, DW_TAG_subprogram, None),
                        _ => self.tree.add(parent, DW_TAG_inlined_subroutine, None),
                    };
                    has_abstract = parent != own;
                    self.is_abstract[key] |= has_abstract;
                    self.tree[parent].origin = if has_abstract { own } else { EntryId::NONE };
                    self.tree[parent].instance = instance;
                }
                Some(node) if has_locals[number as usize] => {
                    parent = self.add_instance(parent, node, has_abstract, instance)
                }
                _ => {}
            }
            parents[number as usize] = (parent, has_abstract);
            while let Some((index, local)) = locals.next_if(|(_, local)| local.scope == number) {
                if let Some(node) = function.graph.get(local.node) {
                    self.add_instance(parent, node, has_abstract, Instance::Local(function.index, index));
                }
            }
        }
    }

    /// The node is a lexical block, a variable or a label.
    fn add_instance(&mut self, parent: EntryId, node: Node<'a>, has_abstract: bool, instance: Instance) -> EntryId {
        let origin = if has_abstract { self.entry_of(node, self.tree[parent].unit) } else { None };
        let entry = self.tree.add(parent, tag_of(node).unwrap_or(DW_TAG_variable), Some(node));
        (self.tree[entry].origin, self.tree[entry].instance) = (origin.unwrap_or_default(), instance);
        if !has_abstract {
            self.register(node, entry);
        }
        entry
    }

    pub fn describe_scope(&mut self, function: u32, number: u32) {
        let Some(function) = self.function(function) else { return };
        let scope = &function.info.scopes[number as usize];
        match function.info.ranges[scope.ranges.range()] {
            [[from, to]] => {
                self.tree.attribute(DW_AT_low_pc, DW_FORM_addr).field(function.at(from));
                let out = self.tree.attribute(DW_AT_high_pc, DW_FORM_data4);
                match function.distance(to, from) {
                    Some(size) => out.fixed(4, size.into()),
                    None => out.field(super::Field::Distance { function: function.index, size: 4, to, from }),
                }
            }
            ref ranges => {
                let offset = self.write_ranges(&function, ranges);
                self.tree.offset(DW_AT_ranges, Part::Ranges, offset);
            }
        }
        if number == 0 {
            self.tree.expression(DW_AT_frame_base, &[DW_OP_call_frame_cfa.0]);
        } else if self.tree[self.tree.present].tag == DW_TAG_inlined_subroutine {
            let call = function.graph.get(scope.inlined_at).map(Location::of).unwrap_or_default();
            let file = function.graph.get(call.scope).and_then(|scope| scope.get(Field::File));
            let file = self.file_number(self.present_unit(), file);
            self.tree.number(DW_AT_call_file, file.into());
            self.tree.number(DW_AT_call_line, call.line.into());
            self.tree.unless_zero(DW_AT_call_column, call.column.into());
        }
    }

    pub fn describe_local(&mut self, function: u32, number: u32) {
        let Some(function) = self.function(function) else { return };
        match function.info.locals[number as usize].whereabouts {
            Whereabouts::Unknown => {}
            Whereabouts::At(position) => self.tree.attribute(DW_AT_low_pc, DW_FORM_addr).field(function.at(position)),
            Whereabouts::Fixed(span) => {
                let out = self.tree.attribute(DW_AT_location, DW_FORM_exprloc);
                out.unsigned(span.len() as u64);
                out.expression(&function.info.expressions, span);
            }
            Whereabouts::Listed(span) => {
                let offset = self.write_locations(&function, &function.info.entries[span.range()]);
                self.tree.offset(DW_AT_location, Part::Locations, offset);
            }
        }
    }
}
