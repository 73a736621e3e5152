//! What has come of one test on one board.

use boardhand_api::{Error, Masked, Reader, Reply, TestRun, Verdict, text};
use boardhand_testing::{Ending, Junit};

use crate::{
    cli::{
        context::{Cli, show},
        wording::Person,
    },
    stderr::tell,
};

pub(super) struct Outcome {
    pub(super) reply: Reply<Option<Masked<TestRun>>>,
    pub(super) is_bad: bool,
    pub(super) junit: Junit,
}

/// Making one prints it, unless the output is JSON.
impl Outcome {
    pub(super) fn ended(cli: &Cli, ending: Ending, mut junit: Junit) -> Self {
        junit.finish(&ending);
        let Ending { run, notes, is_bad, .. } = ending;
        if !cli.is_json {
            let notes = Person.notes(&notes).into_iter().map(|note| format!("note: {note}"));
            // A session and its cursor end with this process.
            let mut shown = TestRun::clone(&run);
            shown.failures.iter_mut().flatten().for_each(|failure| failure.session = None);
            show(String::from_iter(
                text::test_run(&shown).into_iter().chain(notes).map(|it| text::one_line(it) + "\n"),
            ));
        }
        Self { reply: Reply::done(Some(run)).with_notes(notes), is_bad, junit }
    }

    pub(super) fn refused(cli: &Cli, name: &str, error: Error) -> Self {
        let error = Masked::new(error, &cli.lab.secrets()).into_inner();
        if !cli.is_json {
            Reply::<()>::from(error.clone()).text(&Person).remarks.iter().for_each(tell);
        }
        let run = TestRun { verdict: Some(Verdict::Error), test: Some(name.into()), ..TestRun::default() };
        let (result, junit) = (Some(Masked::new(run, &cli.lab.secrets())), Junit::refused(name, &error));
        Self { reply: Reply { result, ..error.into() }, is_bad: false, junit }
    }

    pub(super) fn verdict(&self) -> Verdict {
        self.reply.result.as_ref().and_then(|run| run.verdict).unwrap_or(Verdict::Error)
    }
}
