//! Help, colour, progress and pipes.

use crate::support::*;
use nix::pty::{Winsize, openpty};
use std::fs::File;
use std::io::{self, Read};

/// All that a campaign writes to a terminal.
fn on_a_terminal(no_color: &str) -> String {
    let here = Folder::new();
    let pty =
        openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut command = here.command(CANARY);
    command.env("TERM", "xterm").env("NO_COLOR", no_color);
    let mut child =
        command.stdout(pty.slave.try_clone().unwrap()).stderr(pty.slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux ends a terminal's output with an error.
    let _ = File::from(pty.master).read_to_end(&mut shown);
    assert_eq!(child.wait().unwrap().code(), Some(1));
    String::from_utf8(shown).unwrap()
}

#[test]
fn colour_and_progress_appear_only_on_a_terminal() {
    let looks = |shown: &str| [shown.contains("\x1b[31m"), shown.contains("%  ")];
    assert_eq!(looks(&on_a_terminal("")), [true, true]);
    assert_eq!(looks(&on_a_terminal("1")), [false, true]);
    let Ran { stdout, stderr, .. } = Folder::new().joggle(CANARY).exits(1);
    assert!(!(stdout + &stderr).contains(['\x1b', '\r', '%']));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let here = Folder::new();
    for (arguments, code) in [("list", 0), ("completions zsh", 0), ("--help", 0), (CANARY, 1)] {
        let closed = || io::pipe().unwrap().1;
        let ran = Ran::from(here.command(arguments).stdout(closed())).exits(code);
        assert!(!ran.stderr.contains("error") && !ran.stderr.contains("panic"), "{}", ran.stderr);
        Ran::from(here.command(arguments).stdout(closed()).stderr(closed())).exits(code);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_pass_that_cannot_be_printed_is_none() {
    let here = Folder::new();
    let ran = here.shell(&format!("joggle {QUICK} --json > /dev/full")).exits(3);
    assert!(ran.stderr.contains("could not be printed"), "{}", ran.stderr);
    here.shell(&format!("joggle {CANARY} > /dev/full")).exits(1);
}

#[test]
fn the_version_is_the_package_s() {
    Folder::new().joggle("--version").exits(0).prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn bash_completes_a_command_an_option_and_a_value() {
    let here = Folder::new();
    here.write("completions", here.joggle("completions bash").exits(0).stdout);
    for (line, completed) in
        [("str", "stress"), ("stress --sce", "--scenario"), ("stress --host n", "native")]
    {
        let script = format!(
            ". ./completions; COMP_WORDS=(joggle {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _joggle joggle ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}
            echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(here.shell(&script).stdout.trim(), completed);
    }
}
