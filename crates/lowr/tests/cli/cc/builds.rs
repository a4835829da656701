//! `lowr-cc` under build systems, caches and cargo.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use super::project;
use crate::{Folder, assert_has};

#[test]
fn make_rebuilds_what_a_header_changes() {
    let folder = project();
    folder.run("rm main.c");
    let make = "make -s -j2 CC=lowr-cc CXX=lowr-cxx && ./program";
    assert_eq!(folder.run(make), "area 42\n");
    folder.run("make -q && sed -i 's/MARGIN 1/MARGIN 2/' shape.h && touch -d '1 hour ago' shape.o shape.c");
    assert_eq!(folder.run(make), "area 56\n");
}

#[test]
fn cmake_recognizes_it_and_builds() {
    let folder = project();
    let log = folder.run("CC=lowr-cc CXX=lowr-cxx cmake -B build -DCMAKE_BUILD_TYPE=Release");
    assert_has(&log, "found Clang 8 stdc++;m;");
    assert_eq!(folder.run("cmake --build build >&2 && build/program"), "area 42\n");
}

#[test]
fn the_cc_crate_builds_a_library() {
    let (folder, triple) = (project(), "x86_64-unknown-linux-gnu");
    let mut build = cc::Build::new();
    build.compiler(env!("CARGO_BIN_EXE_lowr-cc")).host(triple).target(triple).opt_level(2).debug(false);
    build.out_dir(folder.path("")).cargo_metadata(false).emit_rerun_if_env_changed(false);
    assert!(build.get_compiler().is_like_clang());
    assert!(build.is_flag_supported("-Wall").unwrap() && !build.is_flag_supported("-fno-such-option").unwrap());
    build.file(folder.path("shape.c")).compile("shape");
    folder.run("gcc main.c libshape.a && ./a.out");
}

#[test]
fn ccache_keeps_its_objects() {
    let folder = project();
    let compile = "export CCACHE_DIR=$PWD/cache && ccache lowr-cc -O2 -MD -c shape.c";
    folder.run(&format!("lowr-cc -O2 -c shape.c -o direct.o && {compile} && rm shape.o shape.d && {compile}"));
    folder.run("cmp shape.o direct.o && grep shape.h shape.d");
    let statistics = folder.run("CCACHE_DIR=$PWD/cache ccache --print-stats");
    assert_has(&statistics, "\ncache_miss\t1\n");
    assert!(statistics.contains("_cache_hit\t1\n"), "{statistics}");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // Unlike `Child::kill`, this lets it end its workers.
        _ = Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
        _ = self.0.wait();
    }
}

#[test]
fn a_distcc_server_compiles_with_it() {
    let folder = project();
    // A server that root starts runs as another user, who must be able to reach the compiler and write a log.
    folder.run(
        "cp \"$(command -v lowr-cc)\" . && echo $PWD/lowr-cc > allowed && touch log && chmod 666 log && chmod 755 .",
    );
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
    let start = format!(
        "DISTCC_CMDLIST=$PWD/allowed exec distccd --daemon --no-detach --jobs 1 --lifetime 300 \
         --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --log-file $PWD/log --log-level info"
    );
    let _server = Server(folder.shell(&start).process_group(0).spawn().unwrap());
    let is_up = (0..300).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
    });
    assert!(is_up, "{}", folder.run("cat log"));
    let client = format!("DISTCC_DIR=$PWD DISTCC_HOSTS=127.0.0.1:{port} DISTCC_FALLBACK=0 distcc lowr-cc");
    folder.run(&format!("{client} -O2 -c shape.c && lowr-cc -O2 -c shape.c -o direct.o && cmp shape.o direct.o"));
    assert_has(&folder.run("cat log"), "shape.c");
}

#[test]
fn cargo_tests_a_crate_through_it() {
    let folder = Folder::with("");
    let manifest = |name: &str, more: &str| {
        format!("[package]\nname = '{name}'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n{more}")
    };
    folder.run("mkdir helper");
    folder.write("Cargo.toml", manifest("sample", "[dependencies]\nhelper.path = 'helper'\n[workspace]"));
    folder.write("lib.rs", include_str!("rust/lib.rs"));
    folder.write("build.rs", "fn main() { println!(\"cargo::rustc-env=WORDS=a b a\") }");
    folder.write("helper/Cargo.toml", manifest("helper", ""));
    folder.write("helper/lib.rs", include_str!("rust/helper.rs"));
    let cargo = "unset CARGO_ENCODED_RUSTFLAGS; RUSTFLAGS='-Clinker-plugin-lto -Clinker=lowr-cc' cargo test --offline --target-dir target";
    for profile in ["", "--release --config 'profile.release.lto=\"fat\"'"] {
        assert_has(&folder.run(&format!("{cargo} {profile}")), "2 passed; 0 failed");
    }
    // LLVM's back end never saw the dependency.
    assert_eq!(
        folder
            .run("cd target/debug/deps && ar p libhelper*.rlib $(ar t libhelper*.rlib | grep -m1 '\\.o$') | head -c2"),
        "BC"
    );
}
