//! Making a bootloader add arguments to one boot.
//!
//! U-Boot's scripts usually set `bootargs` themselves. Where all of them are variables, copies of them append to it
//! just before the kernel starts. Any other script is kept from changing it: `.flags` makes the variable read-only.
//! It also calls it a number, since only then does U-Boot print each value that it refuses.

use boardhand_console::{Cursor, Line};
use boardhand_profile::CommandSet;
use boardhand_session::{Cause, Failure};

use super::{
    Booted,
    command_line::{self, SAVING, Usual, ask_kernel, has_arguments, lines_in, same_words, with_arguments},
    environment::{check, for_expansion, get, own_command, read_environment, set},
    not_applied, note,
    script::{self, Environment, PREFIX, Survey},
};
use crate::{conversation::Conversation, debug, log::loggable};

const ARGUMENTS: &str = "_bha";
const FLAGS: &str = ".flags";
const LOCK: &str = "bootargs:dr";
const REFUSAL: &str = r#"flags type check failure for "bootargs" <= ""#;
/// barebox joins all such variables in the order of their names. It saves only those of `nv`.
const BAREBOX_VARIABLE: &str = "linux.bootargs.zz_boardhand";

/// What has been changed in the bootloader's memory.
#[derive(Default)]
pub(super) struct Armed {
    /// Each variable and its earlier value.
    changed: Vec<(String, Option<String>)>,
    is_barebox: bool,
    lock: Option<Lock>,
    /// Where the boot starts in the log.
    since: Option<Cursor>,
}

struct Lock {
    usual: String,
    /// The value of `bootargs` before, and now.
    earlier: Option<String>,
    line: String,
}

impl Armed {
    /// Returns what to enter in place of `command`.
    pub(super) async fn arm(
        &mut self,
        c: &mut Conversation,
        arguments: &str,
        command: &str,
    ) -> Result<String, Failure> {
        self.is_barebox = c.snapshot().profile.as_ref().and_then(|it| it.commands) == Some(CommandSet::Barebox);
        let command = if self.is_barebox {
            set_global(c, arguments).await.map(|()| command.into())?
        } else {
            self.arm_uboot(c, arguments, command).await?
        };
        self.since = Some(c.snapshot().end);
        Ok(command)
    }

    async fn arm_uboot(&mut self, c: &mut Conversation, arguments: &str, command: &str) -> Result<String, Failure> {
        let environment = read_environment(c).await?;
        let survey = Survey::of(&environment, command);
        // A build may lack the command `boot`.
        let command = if command == "boot" { "run bootcmd" } else { command };
        if survey.needs_usual_line() {
            return self.lock(c, arguments, &environment, &survey).await.map(|()| command.into());
        }
        let (value, quote) = for_expansion(c, arguments);
        let append = |name: &str, start: &str| format!("setenv {name} {quote}{start} ${{{ARGUMENTS}}}{quote}");
        let (command, copies) = script::with_arguments(&environment, command, &append("bootargs", "${bootargs}"));
        self.set(c, ARGUMENTS, None, &value).await?;
        self.changed.extend([(PREFIX.into(), None), ("bootargs".into(), environment.get("bootargs").cloned())]);
        // A rehearsal, since parsers differ in how they expand a variable.
        own_command(c, &append(PREFIX, "x")).await?;
        check(c, PREFIX, &format!("x {arguments}")).await?;
        for (name, script) in copies {
            self.set(c, &name, None, &script).await?;
        }
        if survey.saves {
            note(c, "The boot script's `saveenv` was left out of this boot.");
        }
        Ok(command)
    }

    async fn lock(
        &mut self,
        c: &mut Conversation,
        arguments: &str,
        environment: &Environment,
        survey: &Survey,
    ) -> Result<(), Failure> {
        let usual = command_line::usual(c);
        if survey.saves || usual.as_ref().is_some_and(|usual| usual.saves) {
            return Err(not_applied(
                "the boot script saves the environment, which would make the arguments last, so it was not booted",
            ));
        }
        let Some(Usual { line: usual, .. }) = usual else {
            return Err(not_applied(
                "the kernel's usual command line is not known, so it was not booted. Let it boot by itself once",
            ));
        };
        let (earlier, line) = (environment.get("bootargs").cloned(), with_arguments(&usual, arguments));
        let flags = get(c, FLAGS).await?;
        self.set(c, "bootargs", earlier.clone(), &line).await?;
        let locked = flags.as_ref().map_or(LOCK.into(), |flags| format!("{flags},{LOCK}"));
        self.set(c, FLAGS, flags, &locked).await?;
        if !own_command(c, "setenv bootargs test").await?.mentions(REFUSAL) {
            return Err(not_applied(
                "this U-Boot cannot keep its boot script from setting `bootargs`, so it was not booted",
            ));
        }
        self.lock = Some(Lock { usual, earlier, line });
        Ok(())
    }

    async fn set(
        &mut self,
        c: &mut Conversation,
        name: &str,
        earlier: Option<String>,
        value: &str,
    ) -> Result<(), Failure> {
        self.changed.push((name.into(), earlier));
        set(c, name, value).await
    }

    /// Leaves nothing for a later boot, or for a `saveenv` at this prompt.
    pub(super) async fn disarm(&self, c: &mut Conversation) {
        let undone = async {
            if self.is_barebox {
                own_command(c, &format!("global {BAREBOX_VARIABLE}=")).await?;
            }
            for (name, earlier) in self.changed.iter().rev() {
                match earlier {
                    Some(value) => set(c, name, value).await?,
                    None => drop(own_command(c, &format!("setenv {name}")).await?),
                }
            }
            Ok::<_, Failure>(())
        };
        if let Err(failure) = undone.await {
            debug!("could not restore the bootloader's variables: {:?}", loggable(&failure));
            note(c, "The bootloader's variables could not be restored. Reset the board before anything saves them.");
        }
    }

    /// What has come of the boot, by the kernel's own word.
    pub(super) async fn judge(
        &self,
        c: &mut Conversation,
        arguments: &str,
        booted: Result<(), Failure>,
    ) -> Result<Booted, Failure> {
        let Some(since) = self.since else { return booted.map(|()| Booted::AsAsked) };
        let lines = lines_in(c, since..c.snapshot().end);
        let asked = if booted.is_ok() { ask_kernel(c).await } else { Ok(None) };
        let line = asked.clone().ok().flatten().or_else(|| command_line::printed(&lines));
        c.job().update(|progress| progress.boot.command_line = line.clone());
        if !self.is_barebox && lines.iter().any(|line| line.text.starts_with(SAVING)) {
            command_line::correct(c, |usual| usual.saves = true);
            let message = "the boot script has saved the environment, and the added arguments with it. To undo that at the \
                           bootloader, take `bootargs:dr` out of `.flags`, restore `bootargs`, and save it again";
            return Err(Failure::new(Cause::BootargsFailed, message));
        }
        let wanted = self.lock.as_ref().and_then(|lock| lock.wanted(&lines).filter(|it| !same_words(it, &lock.usual)));
        if let Some(wanted) = &wanted {
            command_line::correct(c, |usual| usual.line = wanted.clone());
        }
        if booted.is_err() && wanted.is_some() {
            note(c, "The kernel got the boot script's earlier arguments. The same call again uses its new ones.");
        }
        booted.and(asked)?;
        match line {
            None => Err(not_applied(
                "the board has booted, but its kernel's command line could not be read, so the arguments are unproven",
            )),
            Some(line) if !has_arguments(&line, arguments) => {
                Err(not_applied("the board has booted, but not with the arguments"))
            }
            Some(_) => Ok(if wanted.is_some() { Booted::Outdated } else { Booted::AsAsked }),
        }
    }
}

impl Lock {
    /// What the script would have left in `bootargs`. It may have built on the value that it found there.
    fn wanted(&self, lines: &[Line]) -> Option<String> {
        let refused =
            lines.iter().filter_map(|line| Some(line.text.split_once(REFUSAL)?.1.rsplit_once("\" (type:")?.0));
        refused.fold(self.earlier.clone(), |before, value| Some(value.replace(&self.line, &before.unwrap_or_default())))
    }
}

async fn set_global(c: &mut Conversation, arguments: &str) -> Result<(), Failure> {
    if arguments.contains(['\'', '\\']) {
        return Err(not_applied("barebox cannot be given arguments with a `'` or a `\\`, so it was not booted"));
    }
    let output = own_command(c, &format!("global '{BAREBOX_VARIABLE}={arguments}'")).await?;
    if output.exit_code == Some(0) {
        Ok(())
    } else {
        Err(output.explain(Cause::BootargsFailed, "barebox did not take the arguments"))
    }
}
