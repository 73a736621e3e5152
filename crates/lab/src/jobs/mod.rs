//! Starting jobs and waiting for them, for the operations that do.

mod best_link;
mod boot;
mod boot_end;
mod boot_pattern;
mod byte_search;
mod condition;
mod console;
mod exchange;
mod network_return;
mod plan;
mod power;
mod recovery;
mod saving;
mod start;
mod test_run;
mod test_summary;
mod transfer;

pub(crate) use self::{
    best_link::best_session,
    boot::{follow_boot, leaves_booting},
    boot_end::is_booting,
    byte_search::{AnswerEnd, ByteSearch},
    condition::{Condition, Summary, await_condition, crashed, report_since},
    console::{follow, rests_at, session_of_transfer},
    exchange::{QUIET_MS, await_answer, rest_of_answer},
    network_return::{await_link_loss, find_after_boot},
    plan::{awaited, check_idle, plan, power_actions, power_plan, power_steps},
    power::{follow_power_job, unreported_power_job},
    recovery::recovery,
    saving::{NewFile, Saving, unreported_command},
    start::{approach, awaited_key, command, last_told, leave_to_person, start},
    test_run::unreported_test,
    test_summary::Reports,
    transfer::{check_path, pull},
};
pub use self::{plan::PowerAction, test_run::follow_test};
