//! The names of features and processors, as `-mattr`, `-mcpu` and their attributes have them.

/// Declares a set of flags with one bit for each name.
#[macro_export]
macro_rules! feature_set {
    ($(#[$doc:meta])* $set:ident: $bits:ty { $($name:ident)* }) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }

        bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $set: $bits { $(const $name = 1 << Bit::$name as u32;)* }
        }
    };
}

/// A target's features. In its tables, spaces separate names.
pub trait FeatureSet: bitflags::Flags + Copy {
    /// The names of a feature, its bit if it has one, and the names that it implies, which come earlier in the list.
    const NAMED: &[(&str, Self, &str)];
    /// The names of a processor, an earlier processor whose features it has, and the features that it adds or drops.
    const CPUS: &[(&str, &str, &str)];

    /// Whether `name` is accepted without being listed.
    fn is_ignored(_name: &str) -> bool {
        false
    }

    fn feature_names() -> impl Iterator<Item = &'static str> {
        Self::NAMED.iter().flat_map(|(names, ..)| names.split(' '))
    }

    fn cpu_names() -> impl Iterator<Item = &'static str> {
        Self::CPUS.iter().flat_map(|(names, ..)| names.split(' '))
    }

    /// The features of the processor `name`.
    fn of_cpu(name: &str) -> Option<Self> {
        let &(_, base, changes) = Self::CPUS.iter().find(|(names, ..)| lists(names, name))?;
        let mut features = if base.is_empty() { Self::empty() } else { Self::of_cpu(base)? };
        features.apply(changes);
        Some(features)
    }

    /// The features in a list of `names`, with all that they imply.
    fn closure(names: &str) -> Self {
        let found = names.split_whitespace().filter_map(find::<Self>);
        found.fold(Self::empty(), |all, (bit, implied)| all.union(bit).union(Self::closure(implied)))
    }

    /// Applies a list such as `+avx2,-bmi` from left to right, and returns the entries that name no feature.
    /// Enabling a feature enables what it implies, and disabling it disables what implies it.
    fn apply<'a>(&mut self, list: &'a str) -> Vec<&'a str> {
        let mut unknown = Vec::new();
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let name = entry.strip_prefix(['+', '-']).unwrap_or(entry);
            if Self::is_ignored(name) {
                continue;
            }
            match find::<Self>(name) {
                None => unknown.push(entry),
                Some((bit, _)) if entry.starts_with('-') => disable(self, bit),
                Some((bit, implied)) => self.insert(bit.union(Self::closure(implied))),
            }
        }
        unknown
    }
}

#[inline]
fn lists(names: &str, name: &str) -> bool {
    let is_name = |known: &[u8]| known.eq_ignore_ascii_case(name.as_bytes());
    is_name(names.as_bytes())
        || names.len() > name.len() + 1 && names.as_bytes().split(|&byte| byte == b' ').any(is_name)
}

fn find<F: FeatureSet>(name: &str) -> Option<(F, &'static str)> {
    // Most features have one name, and then the length alone rules out most rows.
    let found = F::NAMED.iter().find(|(names, ..)| *names == name);
    found.or_else(|| F::NAMED.iter().find(|(names, ..)| lists(names, name))).map(|&(_, bit, implied)| (bit, implied))
}

fn disable<F: FeatureSet>(features: &mut F, bit: F) {
    if !features.intersects(bit) {
        return;
    }
    features.remove(bit);
    for &(_, dependent, implied) in F::NAMED {
        if features.intersects(dependent) && F::closure(implied).intersects(bit) {
            features.remove(dependent);
        }
    }
}
