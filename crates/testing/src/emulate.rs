//! Runs a static program on the Tiger Lake processor of Bochs, which has the AVX-512 that many hosts lack.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::native::{file_of, output_of};

/// Where the parts of the ROM start; see `firmware.c`. A processor starts 16 bytes before the end.
const PROGRAM: usize = 0x6_1000;
const FIRMWARE: usize = 0x1f_0000;
const RESET: usize = 0x1f_fff0;
const JUMP_TO_FIRMWARE: [u8; 16] = [0xea, 0, 0, 0, 0xf0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const SECONDS: &str = "120";

const MACHINE: &str = "romimage: file=rom
vgaromimage: file=video
megs: 64
cpu: model=tigerlake, reset_on_triple_fault=0
parport1: enabled=1, file=output
display_library: term
sound: driver=dummy
log: log
panic: action=fatal
";

static FIRMWARE_CODE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let source = file_of(include_bytes!("firmware.c"));
    let layout = file_of(b"SECTIONS { . = 0xf0000; .text : { *(.text.start) *(.text*) *(.rodata*) } }");
    let options = "-Os -nostdlib -static -fno-pic -ffreestanding -fno-stack-protector -mgeneral-regs-only \
        -fno-asynchronous-unwind-tables -fuse-ld=lld -Wl,--oformat=binary,-e,0,--build-id=none -o -";
    let mut clang = Command::new("clang-22");
    clang.args(options.split_whitespace()).arg(format!("-DPROGRAM={PROGRAM}")).arg("-T").arg(layout.path());
    output_of(clang.arg("-xc").arg(source.path())).expect("the firmware compiles")
});

/// What the program writes for `input`. `directory` takes the emulator's files.
pub(crate) fn emulate(program: &[u8], input: &[u8], directory: &Path) -> Result<Vec<u8>, String> {
    let mut rom = (input.len() as u64).to_le_bytes().to_vec();
    for (start, part) in [(8, input), (PROGRAM, program), (FIRMWARE, &FIRMWARE_CODE), (RESET, &JUMP_TO_FIRMWARE)] {
        assert!(rom.len() <= start, "the program and its input fit the ROM");
        rom.resize(start, 0);
        rom.extend(part);
    }
    for (name, bytes) in
        [("rom", &rom[..]), ("video", &[0; 512]), ("machine", MACHINE.as_bytes()), ("commands", b"c\n")]
    {
        fs::write(directory.join(name), bytes).expect("room for the emulator's files");
    }
    let mut bochs = Command::new("timeout");
    bochs.args([SECONDS, "bochs", "-q", "-f", "machine", "-rc", "commands"]).env("TERM", "dumb");
    let ended = bochs.current_dir(directory).stdin(Stdio::null()).output().expect("timeout starts");
    let log = fs::read_to_string(directory.join("log"))
        .unwrap_or_else(|_| panic!("cannot start bochs: {}", String::from_utf8_lossy(&ended.stderr)));
    let mut output = fs::read(directory.join("output")).unwrap_or_default();
    if !log.contains("shutdown requested") {
        let clues =
            log.lines().filter(|line| ["PANIC", "RIP=", "CR2=", "e[CPU"].iter().any(|clue| line.contains(clue)));
        return Err(format!(
            "the emulated processor faults or hangs\n{}",
            clues.take(6).collect::<Vec<_>>().join("\n")
        ));
    }
    match output.pop() {
        Some(0) => Ok(output),
        _ => Err(String::from_utf8_lossy(&output[output.len().saturating_sub(60)..]).into()),
    }
}
