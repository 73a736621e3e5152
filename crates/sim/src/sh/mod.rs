//! A small shell that needs nothing of the host, and reaches nothing of it.
//!
//! It interprets enough of POSIX `sh` to run the functions that boardhand gives a shell: lists,
//! functions, `for`, `case`, quoting and most expansions. It has no pipes, jobs or programs.

mod builtins;
mod expand;
mod run;
mod syntax;

pub use run::Ending;
use run::Shell;

use crate::record::Stage;
use crate::terminal::{Editor, Terminal};

const PROMPT: &str = "sim:~# ";

/// Runs lines until one of them ends the system.
pub async fn serve(terminal: &mut Terminal<'_>) -> Ending {
    let mut shell = Shell::default();
    terminal.prompt(PROMPT, Stage::Shell).await;
    loop {
        match terminal.read_line(Editor::PLAIN).await {
            Some(line) => {
                shell.uptime = terminal.line.clock.now();
                terminal.say(&shell.run_line(&line)).await;
            }
            None => terminal.say("^C\n").await,
        }
        if shell.ending != Some(Ending::Panic) {
            terminal.say(PROMPT).await;
        }
        if let Some(ending) = shell.ending {
            return ending;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn it_agrees_with_the_hosts_sh() {
        for line in [
            r#"a='x  y' b=$a;echo $b "$b" '$b' \$b "\$b" a"$c"b $c "" end # no more"#,
            r#"a=ab.cd.ef e=;echo ${a%?} ${a%.*} ${a%%.*} ${a%"?"} ${#a} ${e-1} ${e:-2} ${u-3} ${e+4} ${u+5}"#,
            r#"a=ab.cd.ef b=a;echo ${a#?} ${a#*.} ${a#"$b"??} ${a#x} ${a%""}"#,
            r#"f(){ echo "${2:-${#1}}";return 7;echo no;};f abc;echo $?;f a b||echo $1 $?"#,
            "false&&echo a||echo b;true||echo c&&echo d;false",
            r#"for i in 1 "2 3" $(echo 4 5);do echo "<$i>";done;echo $((6*7))"#,
            r#"for w in cat dog '*';do case $w in *a*)echo A;;"*")echo star;;*)echo other;esac;done"#,
            r#"c='x=1;false';command eval "$c";echo $? $x;(x=2;echo $x);echo $x;y=$(false);echo $?"#,
            "{ missing;} 2>&-;echo $?;echo gone >/dev/null;cat /no/such/file 2>/dev/null",
            "{ echo no </no/such/file;} 2>&-||echo refused;x=$({ echo a >&2;} 2>&1);echo $x",
            r#"[ a = a ]&&[ a != b ]&&[ -z "" ]&&[ -n a ]&&[ a ]&&[ ! "" ]&&echo all;test -e /no/such/file"#,
        ] {
            let real = std::process::Command::new("sh").args(["-c", line]).output().unwrap();
            let mut shell = Shell::default();
            assert_eq!(shell.run_line(line), String::from_utf8_lossy(&real.stdout), "{line}");
            assert_eq!(shell.run_line("echo $?"), format!("{}\n", real.status.code().unwrap()), "{line}");
        }
    }

    #[test]
    fn what_it_cannot_do_is_refused() {
        let (nested, doubling) = ("$(".repeat(2000), format!("a=x;{}", "a=$a$a;".repeat(60)));
        let pattern = format!("case {} in {}b) esac", "a".repeat(2000), "*a".repeat(1000));
        for (line, why) in [
            ("echo a|cat", "syntax error"),
            ("echo a&", "syntax error"),
            ("echo 'a", "syntax error"),
            ("echo ${a/b}", "syntax error"),
            ("echo $((1/0))", "arithmetic"),
            (&nested, "syntax error"),
            ("f(){ f;f;};f", "too much"),
            (&doubling, "too much"),
            (&pattern, "too much"),
        ] {
            let mut shell = Shell::default();
            assert!(shell.run_line(line).contains(why), "{line}");
            assert_eq!(shell.run_line("echo $?"), "2\n");
        }
    }

    #[test]
    fn no_line_makes_it_panic() {
        let pieces = Vec::from_iter(
            r#"$ ( ) { } ' " \ ; ;; && || # % * ? - = 2 9 > < >& é a f() case in esac for do done eval [ ] return"#
                .split(' ')
                .chain([" "; 8]),
        );
        let (mut rng, mut shell) = (fastrand::Rng::with_seed(1), Shell::default());
        for _ in 0..20_000 {
            shell.run_line(&String::from_iter((0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())])));
        }
        assert_eq!(shell.run_line("echo alive"), "alive\n");
    }
}
