//! What stack protectors and control-flow enforcement ask of x86.

use lowr_codegen::protect::Guard;
use lowr_codegen::{CodeModel, Context, Error};
use lowr_ir::Module;

const GS: u32 = 256;
const FS: u32 = 257;

/// The C library keeps the secret in the thread's control block, and the kernel in its per-processor data.
pub fn stack_guard(context: &Context) -> Result<Guard, Error> {
    let module = context.module;
    let address_space =
        match (module.string_flag("stack-protector-guard"), module.string_flag("stack-protector-guard-reg")) {
            (Some("global"), _) => return Ok(Guard::Global),
            (None | Some("tls"), None) if context.options.code_model == CodeModel::Kernel => GS,
            (None | Some("tls"), Some("gs")) => GS,
            (None | Some("tls"), None | Some("fs")) => FS,
            (Some(other), None) | (_, Some(other)) => {
                return Err(Error::Unsupported(format!("the stack protector guard '{other}'")));
            }
        };
    let address = module.flag("stack-protector-guard-offset").map_or(40, |offset| i64::from(offset as i32));
    Ok(Guard::At { address_space, address })
}

/// Assembly for the note which tells the linker that the object suits branch tracking, a shadow stack, or both.
pub fn property_note(module: &Module) -> Option<String> {
    let features =
        u8::from(module.is_set("cf-protection-branch")) | u8::from(module.is_set("cf-protection-return")) << 1;
    let (kind, property) = (object::elf::NT_GNU_PROPERTY_TYPE_0, object::elf::GNU_PROPERTY_X86_FEATURE_1_AND);
    (features != 0).then(|| {
        format!(
            ".pushsection .note.gnu.property,\"a\",@note\n.p2align 3\n.long 4, 16, {kind}\n.asciz \"GNU\"\n\
             .long {property}, 4, {features}, 0\n.popsection\n"
        )
    })
}
