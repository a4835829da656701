//! The pseudo-instructions and the compressed instructions that stand for one other instruction.

/// A name, how many operands it takes, and its meaning, in which `$` and a digit is an operand. In a name, `*` is any
/// text, which it also stands for in the meaning.
const ALIASES: &str = "\
    nop 0 addi x0, x0, 0; mv 2 addi $0, $1, 0; not 2 xori $0, $1, -1; neg* 2 sub* $0, x0, $1; sext.w 2 addiw $0, $1, 0;\
    zext.b 2 andi $0, $1, 255; seqz 2 sltiu $0, $1, 1; snez 2 sltu $0, x0, $1; sltz 2 slt $0, $1, x0;\
    sgtz 2 slt $0, x0, $1; sgt* 3 slt* $0, $2, $1; blez 2 bge x0, $0, $1; bgtz 2 blt x0, $0, $1; b*z 2 b* $0, x0, $1;\
    bgt* 3 blt* $1, $0, $2; ble* 3 bge* $1, $0, $2; j 1 jal x0, $0; jal 1 jal ra, $0; jr 1 jalr x0, $0;\
    jalr 1 jalr ra, $0; jalr 3 jalr $0, $2($1); ret 0 jalr x0, ra; fence 0 fence iorw, iorw;\
    sfence.vma 0 sfence.vma x0, x0; sfence.vma 1 sfence.vma $0, x0; scall 0 ecall; sbreak 0 ebreak;\
    csrr 2 csrrs $0, $1, x0; csrw* 2 csrrw* x0, $0, $1; csrs* 2 csrrs* x0, $0, $1; csrc* 2 csrrc* x0, $0, $1;\
    rd* 1 csrr $0, *; frcsr 1 csrr $0, fcsr; frrm 1 csrr $0, frm; frflags 1 csrr $0, fflags; fscsr 1 csrw fcsr, $0;\
    fscsr 2 csrrw $0, fcsr, $1; fsrm* 1 csrw* frm, $0; fsrm* 2 csrrw* $0, frm, $1; fsflags* 1 csrw* fflags, $0;\
    fsflags* 2 csrrw* $0, fflags, $1; fmv.x.s 2 fmv.x.w $0, $1; fmv.s.x 2 fmv.w.x $0, $1; fmv.* 2 fsgnj.* $0, $1, $1;\
    fneg.* 2 fsgnjn.* $0, $1, $1; fabs.* 2 fsgnjx.* $0, $1, $1; fgt* 3 flt* $0, $2, $1; fge* 3 fle* $0, $2, $1;\
    ntl.p1 0 add x0, x0, x2; ntl.pall 0 add x0, x0, x3; ntl.s1 0 add x0, x0, x4; ntl.all 0 add x0, x0, x5;\
    vneg.v 2 vrsub.vx $0, $1, x0; vnot.v 2 vxor.vi $0, $1, -1; vwcvt*.x.x.v 2 vwadd*.vx $0, $1, x0;\
    vncvt.x.x.w 2 vnsrl.wx $0, $1, x0; vfneg.v 2 vfsgnjn.vv $0, $1, $1; vfabs.v 2 vfsgnjx.vv $0, $1, $1;\
    vmsgt*.vv 3 vmslt*.vv $0, $2, $1; vmsge*.vv 3 vmsle*.vv $0, $2, $1; vmfgt.vv 3 vmflt.vv $0, $2, $1;\
    vmfge.vv 3 vmfle.vv $0, $2, $1; vmslt*.vi 3 vmsle*.vi $0, $1, ($2)-1; vmsge*.vi 3 vmsgt*.vi $0, $1, ($2)-1;\
    vmmv.m 2 vmand.mm $0, $1, $1; vmnot.m 2 vmnand.mm $0, $1, $1; vmclr.m 1 vmxor.mm $0, $0, $0;\
    vmset.m 1 vmxnor.mm $0, $0, $0; vl*r.v 2 vl*re8.v $0, $1;\
    c.mv 2 add $0, x0, $1; c.li 2 addi $0, x0, $1; c.lui 2 lui $0, $1; c.addi4spn 3 addi $0, $1, $2;\
    c.addi16sp 2 addi $0, $0, $1; c.*sp 2 * $0, $1; c.l* 2 l* $0, $1; c.fl* 2 fl* $0, $1; c.fs* 2 fs* $0, $1;\
    c.sb 2 sb $0, $1; c.sh 2 sh $0, $1; c.sw 2 sw $0, $1; c.sd 2 sd $0, $1; c.b* 2 b* $0, $1; c.j* 1 j* $0;\
    c.* 2 * $0, $0, $1; c.* 1 * $0, $0; c.* 0 *";

/// The name and the operands that `name` stands for with these `operands`.
pub fn resolve(name: &str, operands: &[&[u8]]) -> Option<(String, Vec<u8>)> {
    if let [unmasked @ .., mask] = operands
        && mask.trim_ascii() == b"v0.t"
    {
        return resolve(name, unmasked).map(|(name, text)| (name, [&text[..], b",", mask].concat()));
    }
    // No unsigned number is below zero, and one less than zero would wrap.
    if let ("vmsltu.vi" | "vmsgeu.vi", &[result, source, number]) = (name, operands)
        && number.trim_ascii() == b"0"
    {
        return Some((
            if name == "vmsltu.vi" { "vmsne.vv" } else { "vmseq.vv" }.into(),
            [result, source, source].join(&b','),
        ));
    }
    ALIASES.split(';').find_map(|alias| {
        let (pattern, rest) = alias.trim().split_once(' ')?;
        let star = match pattern.split_once('*') {
            Some((start, end)) => name.strip_prefix(start)?.strip_suffix(end)?,
            None => (pattern == name).then_some("")?,
        };
        let meaning = rest.strip_prefix(&format!("{} ", operands.len()))?.replace('*', star);
        let (name, template) = meaning.split_once(' ').unwrap_or((&meaning, ""));
        let mut pieces = template.split('$').map(str::as_bytes);
        let mut text = pieces.next()?.to_vec();
        for piece in pieces {
            text.extend([*operands.get(usize::from(piece.first()?.wrapping_sub(b'0')))?, &piece[1..]].concat());
        }
        Some((name.into(), text))
    })
}

/// The form with an immediate that a register's instruction means when it is given one.
pub fn with_immediate(name: &str) -> String {
    match name.strip_suffix(['w', 'u']).filter(|_| !name.starts_with("csr")) {
        Some(stem) => format!("{stem}i{}", &name[stem.len()..]),
        None => format!("{name}i"),
    }
}
