//! I2C, SPI, GPIO, PWM and CAN, where a wrong write can damage hardware.

use super::Refusal;

/// Whose buses are allowed, and for what.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Buses {
    Nothing,
    ReadOnly,
    /// Boards by name, and `host` for this machine.
    Of(Vec<String>),
    Everything,
}

const HOST: &str = "host";

#[derive(Clone, Copy)]
pub struct BusPolicy<'a>(pub(super) &'a Buses);

impl BusPolicy<'_> {
    pub fn check_any(&self) -> Result<(), Refusal> {
        if *self.0 == Buses::Nothing { Err(refusal("buses are not allowed".into(), "true")) } else { Ok(()) }
    }

    pub fn check_write(&self) -> Result<(), Refusal> {
        if *self.0 == Buses::ReadOnly { Err(refusal("buses may only be read".into(), "true")) } else { Ok(()) }
    }

    pub fn check_host(&self) -> Result<(), Refusal> {
        match self.0 {
            Buses::Of(places) if !places.iter().any(|place| place.eq_ignore_ascii_case(HOST)) => {
                let message =
                    format!("only the buses of {} are allowed, and no `session` was given", places.join(", "));
                Err(refusal(message, "[host]"))
            }
            _ => self.check_any(),
        }
    }

    /// `board` is `None` for a session that belongs to no configured board.
    pub fn check_board(&self, board: Option<&str>) -> Result<(), Refusal> {
        let is_listed = |place: &String| Some(place.as_str()) == board && !place.eq_ignore_ascii_case(HOST);
        match self.0 {
            Buses::Of(places) if !places.iter().any(is_listed) => {
                let setting = board.map_or("true".into(), |board| format!("[{board}]"));
                Err(refusal(format!("only the buses of {} are allowed", places.join(", ")), &setting))
            }
            _ => self.check_any(),
        }
    }
}

fn refusal(message: String, setting: &str) -> Refusal {
    let hint = format!(
        "The user can allow this by restarting boardhand with `--allow buses`, or with `allow.buses: {setting}` in \
         the config. A config in the working directory counts only after `boardhand trust`."
    );
    Refusal::new(message, hint)
}
