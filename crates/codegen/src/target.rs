//! What the stages ask of a target.

use lowr_ir::Type;

use crate::Tuning;
use crate::legalize::Rules;

/// One processor with one set of features.
pub trait Target: Sync {
    /// The integer type of an address in address space 0.
    fn pointer_type(&self) -> Type;

    fn tuning(&self) -> Tuning {
        Tuning::plain(self.pointer_type())
    }

    /// What the selector takes, and how the legalizer gets there.
    fn legalizer_rules(&self) -> &Rules;
}
