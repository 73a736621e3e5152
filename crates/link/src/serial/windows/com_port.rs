//! What is asked of a COM port's driver, and in which order.

use std::{
    io,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use super::{
    dcb::Dcb,
    driver::{BREAK, BUFFER_OVERRUN, Driver, FIFO_OVERRUN, FRAMING_ERROR, Line, PARITY_ERROR},
};
use crate::{FlowControl, LineErrors, LinkError, ModemLines, OrLog, SerialSettings, UsbIdentity};

/// "A device attached to the system is not functioning."
const GENERAL_FAILURE: i32 = 31;
const WCH: u16 = 0x1a86;

/// A read that comes back empty before this has not waited for its timeout.
const TOO_SOON: Duration = Duration::from_millis(10);

pub(super) struct ComPort<D> {
    pub driver: D,
    adapter: Option<UsbIdentity>,
    has_handshake: bool,
    /// The levels that have been asked for. Any other line is asserted, as on Linux.
    lines: Mutex<ModemLines>,
    /// `None` if the driver does not tell.
    errors: Mutex<Option<LineErrors>>,
}

impl<D: Driver> ComPort<D> {
    pub fn open(driver: D, settings: &SerialSettings, adapter: Option<UsbIdentity>) -> Result<Self, LinkError> {
        let has_handshake = settings.flow_control == FlowControl::Hardware;
        let lines = ModemLines { rts: settings.lines.rts.filter(|_| !has_handshake), ..settings.lines };
        let port = Self { driver, adapter, has_handshake, lines: lines.into(), errors: None.into() };
        // Windows leaves both off, and a Pico then prints nothing. They are driven before the block is
        // set, since that would raise RTS first. A port that has no lines still opens.
        let (dtr, rts) = levels(lines);
        let rts = Some(rts).filter(|_| !has_handshake);
        let are_lines_set = port.drive(dtr, rts).is_ok();
        port.set_state(settings, are_lines_set)?;
        if !are_lines_set {
            // The old block may have had a handshake on one.
            port.drive(dtr, rts).or_log("set DTR and RTS");
        }
        // Errors so far occurred at the driver's earlier baud rate.
        *lock(&port.errors) = port.driver.take_errors().ok().map(|_| LineErrors::default());
        Ok(port)
    }

    pub fn configure(&self, settings: &SerialSettings) -> Result<(), LinkError> {
        self.set_state(settings, true)
    }

    /// Does nothing if nothing would change, since a driver may refuse any request.
    fn set_state(&self, settings: &SerialSettings, are_lines_set: bool) -> Result<(), LinkError> {
        let lines = lock(&self.lines);
        let (dtr, rts) = levels(*lines);
        let wanted = Dcb::new(settings, dtr, rts);
        if self.driver.state().is_ok_and(|state| state.serves_as(&wanted, are_lines_set)) {
            return Ok(());
        }
        self.driver.set_state(&wanted).map_err(|error| explain(self.adapter.as_ref(), error, |it| settings.refused(it)))
    }

    pub fn set_lines(&self, change: ModemLines) -> Result<(), LinkError> {
        if self.has_handshake && change.rts.is_some() {
            return Err(LinkError::Unsupported("RTS cannot be set while hardware flow control uses it".into()));
        }
        let mut lines = lock(&self.lines);
        let wanted = change.or(*lines);
        let refused = |error| LinkError::Unsupported(format!("cannot set DTR and RTS: {error}"));
        self.drive(levels(wanted).0, change.rts).map_err(|error| explain(self.adapter.as_ref(), error, refused))?;
        *lines = wanted;
        Ok(())
    }

    /// Windows has no request for both lines. RTS without DTR resets an ESP32, so that state is
    /// never passed on the way to another.
    ///
    /// DTR is always set last, since usbser.sys sends a change of RTS only with it. There the two
    /// therefore change at once.
    fn drive(&self, dtr: bool, rts: Option<bool>) -> io::Result<()> {
        let is_usbser = self.adapter.as_ref().is_some_and(|adapter| adapter.has_driver(&["usbser"]));
        if dtr && rts == Some(true) && !is_usbser {
            self.driver.set_line(Line::Dtr, true)?;
        }
        rts.map_or(Ok(()), |level| self.driver.set_line(Line::Rts, level))?;
        self.driver.set_line(Line::Dtr, dtr)
    }

    /// Closing drops both lines, in an order of the driver's choice, which may reset the board.
    /// Levels that the user has asked for are left to the driver.
    pub fn lower_lines(&self) {
        if *lock(&self.lines) == ModemLines::default() && !self.has_handshake {
            self.drive(false, Some(false)).or_log("lower DTR and RTS");
        }
    }

    /// What has arrived, which may be nothing. The driver's errors are counted before it is passed on.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let began = Instant::now();
        let count = match self.driver.read(buffer) {
            // Some drivers answer at once with nothing, for ever, when their adapter is gone.
            Err(error) if error.kind() == io::ErrorKind::TimedOut && began.elapsed() < TOO_SOON => {
                thread::sleep(TOO_SOON);
                self.driver.state().map(|_| 0)?
            }
            Err(error) if error.kind() == io::ErrorKind::TimedOut => 0,
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => count?,
        };
        if let Ok(flags) = self.driver.take_errors()
            && let Some(errors) = &mut *lock(&self.errors)
        {
            let [overrun, parity, framing, is_break] =
                [BUFFER_OVERRUN | FIFO_OVERRUN, PARITY_ERROR, FRAMING_ERROR, BREAK].map(|kind| flags & kind != 0);
            *errors = *errors + LineErrors::of_status(overrun, parity, framing, is_break);
        }
        Ok(count)
    }

    pub fn errors(&self) -> Option<LineErrors> {
        *lock(&self.errors)
    }
}

fn levels(lines: ModemLines) -> (bool, bool) {
    (lines.dtr.unwrap_or(true), lines.rts.unwrap_or(true))
}

/// The error as `describe` has it, with the usual cause where Windows' words name none.
pub(super) fn explain(
    adapter: Option<&UsbIdentity>,
    error: io::Error,
    describe: impl FnOnce(io::Error) -> LinkError,
) -> LinkError {
    if error.raw_os_error() != Some(GENERAL_FAILURE) {
        return describe(error);
    }
    let cause = match adapter {
        Some(UsbIdentity { vendor: WCH, .. }) => {
            "Some CH340 chips fail with this error 31 under WCH's driver 3.8. Install its version 3.5.2019.1, \
             or roll the driver back in Device Manager, and plug the adapter in again"
        }
        _ => "Error 31 means that the device did not take the request. Plug it in again; its firmware may have stopped",
    };
    LinkError::Io(format!("{}. {cause}", describe(error)))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::{
        super::fake::{Fake, Model},
        *,
    };
    use crate::{Parity, Port};

    const ON: Option<bool> = Some(true);
    const OFF: Option<bool> = Some(false);

    fn settings() -> SerialSettings {
        SerialSettings::new(Port::Path("COM3".into()))
    }

    fn try_open(fake: Fake, settings: &SerialSettings) -> Result<ComPort<Fake>, LinkError> {
        let adapter = fake.adapter();
        ComPort::open(fake, settings, Some(adapter))
    }

    fn open(model: Model) -> ComPort<Fake> {
        try_open(Fake::new(model), &settings()).unwrap()
    }

    #[test]
    fn a_driver_that_reports_zeros_is_set_once_and_never_to_those() {
        let port = try_open(Fake::new(Model::Usbser).with_state(Dcb::default()), &settings()).unwrap();
        let set = port.driver.take_states();
        assert_eq!(set.iter().map(|dcb| (dcb.baud, dcb.byte_size)).collect::<Vec<_>>(), [(115_200, 8)]);
    }

    #[test]
    fn nothing_is_set_if_nothing_changes() {
        // As another program has left it: the lines off, and other limits.
        let left = Dcb { xon_limit: 0, xoff_limit: 0, ..Dcb::new(&settings(), false, false) };
        let port = try_open(Fake::new(Model::FailingCh340).with_state(left), &settings()).unwrap();
        port.configure(&settings()).unwrap();
        assert_eq!((port.driver.take_states(), port.driver.take_wire().pop()), (vec![], Some((true, true))));
    }

    #[test]
    fn whatever_else_a_program_has_left_is_replaced() {
        let ours = Dcb::new(&settings(), true, true);
        // Obeying CTS, DSR or XOFF; a handshake on either line; dropping NULs; failing reads after an error.
        let flagged = [2, 3, 5, 6, 8, 9, 10, 11, 13, 14].map(|bit| Dcb { flags: ours.flags | 1 << bit, ..ours });
        let framed = [Dcb { byte_size: 7, ..ours }, Dcb { parity: 2, ..ours }, Dcb { stop_bits: 1, ..ours }];
        for left in flagged.into_iter().chain(framed) {
            let port = try_open(Fake::new(Model::Ftdi).with_state(left), &settings()).unwrap();
            assert_eq!((port.driver.take_states(), port.driver.take_wire().pop()), (vec![ours], Some((true, true))));
        }
    }

    #[test]
    fn framing_and_flow_control_have_their_documented_values() {
        let line = SerialSettings { data_bits: 7, parity: Parity::Even, stop_bits: 2, ..settings() };
        for (flow_control, flags) in [(FlowControl::Software, 0x1393), (FlowControl::Hardware, 0x2017)] {
            let port = try_open(Fake::new(Model::Ftdi), &SerialSettings { flow_control, ..line.clone() }).unwrap();
            let dcb = port.driver.state().unwrap();
            assert_eq!((dcb.byte_size, dcb.parity, dcb.stop_bits, dcb.flags), (7, 2, 2, flags));
        }
    }

    #[test]
    fn error_31_names_the_driver_only_on_a_ch340() {
        let refusal = |fake| try_open(fake, &settings()).err().unwrap().to_string();
        let ch340 = refusal(Fake::new(Model::FailingCh340));
        assert!(ch340.starts_with("cannot set COM3 to 115200 baud, 8N1") && ch340.contains("3.5.2019.1"), "{ch340}");
        let other = explain(None, io::Error::from_raw_os_error(31), |error| settings().refused(error)).to_string();
        assert!(other.contains("Error 31") && !other.contains("CH340"), "{other}");
    }

    #[test]
    fn opening_and_closing_never_show_rts_without_dtr() {
        for (model, wire) in [
            (Model::Usbser, &[(true, true), (false, false)][..]),
            (Model::Ftdi, &[(true, false), (true, true), (true, false), (false, false)]),
        ] {
            let port = open(model);
            port.lower_lines();
            assert_eq!(port.driver.take_wire(), wire);
        }
    }

    #[test]
    fn configured_levels_are_the_only_ones_that_the_board_sees() {
        for model in [Model::Usbser, Model::Ftdi] {
            for (dtr, rts, wire) in [(OFF, OFF, &[][..]), (None, OFF, &[(true, false)]), (OFF, ON, &[(false, true)])] {
                let port = try_open(Fake::new(model), &SerialSettings { lines: ModemLines { dtr, rts }, ..settings() });
                let port = port.unwrap();
                port.lower_lines();
                assert_eq!(port.driver.take_wire(), wire, "{model:?}");
            }
        }
    }

    #[test]
    fn the_documented_reset_reaches_the_board_and_outlasts_a_new_rate() {
        for model in [Model::Usbser, Model::Ftdi] {
            let port = open(model);
            port.driver.take_wire();
            for _ in 0..2 {
                port.set_lines(ModemLines { dtr: OFF, rts: ON }).unwrap();
                port.set_lines(ModemLines { dtr: None, rts: OFF }).unwrap();
                assert_eq!(port.driver.take_wire(), [(false, true), (false, false)], "{model:?}");
            }
            port.configure(&SerialSettings { baud: 9600, ..settings() }).unwrap();
            assert_eq!((port.driver.state().unwrap().baud, port.driver.take_wire()), (9600, vec![]));
        }
    }

    #[test]
    fn rts_is_refused_while_it_controls_the_flow() {
        let settings = SerialSettings { flow_control: FlowControl::Hardware, ..settings() };
        let port = try_open(Fake::new(Model::Ftdi), &settings).unwrap();
        port.driver.take_wire();
        assert!(matches!(port.set_lines(ModemLines { dtr: OFF, rts: ON }), Err(LinkError::Unsupported(_))));
        assert_eq!(port.driver.take_wire(), []);
    }

    #[test]
    fn errors_are_counted_with_the_bytes_that_they_came_with() {
        let fake = Fake::new(Model::Ftdi);
        fake.receive(b"", FRAMING_ERROR);
        let port = try_open(fake, &settings()).unwrap();
        assert_eq!(port.errors(), Some(LineErrors::default()));
        for (bytes, flags) in [
            (&b"a"[..], FRAMING_ERROR | PARITY_ERROR),
            (b"b", FIFO_OVERRUN),
            (b"", BUFFER_OVERRUN),
            (b"\0", BREAK | FRAMING_ERROR),
            (b"c", 0),
        ] {
            port.driver.receive(bytes, flags);
            assert_eq!(port.read(&mut [0; 8]).unwrap(), bytes.len());
        }
        assert_eq!(port.errors(), Some(LineErrors { overruns: 2, framing: 1, parity: 1, breaks: 1 }));
    }
}
