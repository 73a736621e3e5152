//! Starting jobs and waiting for them, for the operations that do.

mod condition;
mod console;
mod plan;
mod power;
mod recovery;

pub use self::plan::PowerAction;
pub(crate) use self::{
    condition::{Condition, await_condition, report_since},
    console::{approach, awaited_key, command, follow, leave_to_person, rests_at, session_of_transfer, start},
    plan::{check_idle, plan, power_actions, power_plan, power_steps},
    power::{follow_power_job, unreported_power_job},
    recovery::recovery,
};
