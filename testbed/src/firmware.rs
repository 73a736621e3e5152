//! Real firmware with a console of its own under QEMU, as the `virtual-firmware` script builds it.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::thread;

use crate::qemu::{self, PTY_NOTICED, Qemu};
use crate::{Missing, debian, gauge_elf, gdb_multiarch, meter_elf, source, valve_elf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirmwareKind {
    /// Version 1.9 on a micro:bit.
    MicroPython,
    /// EDK II's shell on arm64. Its prompt comes after a countdown of 5 s, which any key ends.
    Uefi,
    /// Version 2.06 at its command line, on a PC's serial port.
    Grub,
    /// Our own, on a Cortex-M3. Its prompt is `meter> `, and a line holds 64 characters.
    ///
    /// | command | does |
    /// |---|---|
    /// | `echo TEXT` | prints it |
    /// | `count` | prints `count N`, where N counts from 1 in each boot |
    /// | `lines N` | prints `line 1` to `line N` |
    /// | `sleep SECONDS` | waits, and cannot be interrupted |
    /// | `fail` | prints a line that begins with `ERR`, as an unknown command does |
    /// | `log TEXT` | prints `[I/adc] TEXT` right after the next prompt |
    /// | `logs MS` | prints `[I/adc] sample N` this often, wherever the cursor is; 0 stops it |
    /// | `reset`, `crash` | reset the chip, the second after printing `working` |
    /// | `modbus` | serves Modbus RTU at address 1, until register 0x00ff is written |
    /// | `fault` | prints `HardFault` and a register a line, for a bus fault in inlined code, and halts |
    /// | `assert` | fails an assertion in newlib's words, and halts |
    /// | `panic` | panics in Rust, at an index out of bounds, and halts |
    /// | `trap`, `trap reset` | print `!! unexpected trap !!` and `pc=… lr=… sp=…`, then halt or reset |
    /// | `regs` | prints such a line of registers, and goes on |
    /// | `hang` | spins in silence, with interrupts on, until a debugger sets `ready` |
    /// | `deep` | does so under 200 recursive calls, with a long string, a large array and a pointer to the UART |
    /// | `mute` | has the bus fault of `fault`, and halts in silence |
    /// | `task`, `task spin` | do so in a task, on the process stack; the handler sleeps, or loops |
    /// | `spill` | overruns an array, which takes `settings.limit` from 100 to 255, and prints `filled` |
    /// | `sum N` | adds up 1 to N, with a call for each, and prints `sum RESULT` |
    ///
    /// A comment in `meter/`, such as `faults here`, marks each line that a crash leads to.
    Meter,
    /// Our own, on a 32-bit RISC-V core in machine mode. It prints `gauge> ` and takes single keys, with no echo.
    ///
    /// | key | does |
    /// |---|---|
    /// | `f` | has a load access fault at 0xdead0000, and halts in silence in the trap handler |
    /// | `r` | has an illegal instruction, which the handler skips, and prints `recovered` and the prompt |
    ///
    /// Comments in `gauge/main.c` mark its lines.
    Gauge,
    /// Our own, on the meter's Cortex-M3. It prints `valve> ` and takes single keys, with no echo.
    ///
    /// | key | does |
    /// |---|---|
    /// | `b` | changes to another vector table, such as a bootloader has |
    /// | `n` | changes to its own, and calls through a null pointer |
    /// | `i` | raises IRQ 7, which has only the default handler |
    /// | `m` | changes an element of a large array, from two functions with a local at the same place |
    ///
    /// Comments in `valve.c` mark its lines.
    Valve,
}

/// One guest of its own, which ends when this is dropped or the process dies.
///
/// Whoever opens [`Firmware::serial`] must keep reading it: a full PTY stops the guest.
pub struct Firmware {
    qemu: Qemu,
    serial: PathBuf,
    gdb_port: u16,
    monitor_port: u16,
    /// The gdb that flashes it, if it can be flashed.
    flasher: Option<PathBuf>,
}

impl Firmware {
    /// Builds the firmware if need be and starts it paused, so that a test can open the console
    /// before the first byte.
    pub fn start(kind: FirmwareKind) -> Result<Self, Missing> {
        match kind {
            FirmwareKind::MicroPython => Self::start_named("micropython"),
            FirmwareKind::Uefi => Self::start_named("uefi"),
            FirmwareKind::Grub => Self::start_named("grub"),
            FirmwareKind::Meter => Self::start_elf(&meter_elf()?),
            FirmwareKind::Valve => Self::start_elf(&valve_elf()?),
            FirmwareKind::Gauge => {
                let elf = gauge_elf()?;
                let image = qemu::image("riscv-qemu", "virtual-gauge", &[include_str!("../virtual-gauge")]);
                Ok(Self::run("virtual-gauge", &image, &elf))
            }
        }
    }

    /// Starts any ELF for the meter's Cortex-M3, paused likewise.
    pub fn start_elf(path: &Path) -> Result<Self, Missing> {
        Ok(Self::run("virtual-firmware", &image()?, &path::absolute(path).expect("the path is not empty")))
    }

    /// Like [`Firmware::start_elf`], but [`Firmware::flash_command`] can replace the image.
    pub fn start_flashable(elf: &Path) -> Result<Self, Missing> {
        let firmware = Self { flasher: Some(gdb_multiarch()?), ..Self::start_named("blank")? };
        let flash = firmware.flash_command_with("-");
        let output = Command::new(&flash[0]).args(&flash[1..]).arg(elf).output().expect("the script runs");
        assert!(output.status.success(), "cannot flash {}: {output:?}", elf.display());
        Ok(firmware)
    }

    fn start_named(name: &str) -> Result<Self, Missing> {
        Ok(Self::run("virtual-firmware", &image()?, Path::new(name)))
    }

    fn run(script: &str, image: &Path, what: &Path) -> Self {
        let qemu = Qemu::start(script, image, &[what]);
        Self {
            serial: qemu.console_pty(),
            gdb_port: qemu.gdb_port(),
            monitor_port: qemu.monitor_port(),
            flasher: None,
            qemu,
        }
    }

    /// Starts it and waits for its first prompt, which a console that is opened later does not see.
    pub fn start_at_prompt(kind: FirmwareKind) -> Result<Self, Missing> {
        let firmware = Self::start(kind)?;
        firmware.qemu.resume();
        firmware.wait_for(match kind {
            FirmwareKind::MicroPython => ">>> ",
            FirmwareKind::Uefi => "Shell> ",
            FirmwareKind::Grub => "grub> ",
            FirmwareKind::Meter => "meter> ",
            FirmwareKind::Gauge => "gauge> ",
            FirmwareKind::Valve => "valve> ",
        });
        Ok(firmware)
    }

    pub fn serial(&self) -> &Path {
        &self.serial
    }

    /// QEMU's gdb stub, on 127.0.0.1. Any connection to it halts the guest.
    pub fn gdb_port(&self) -> u16 {
        self.gdb_port
    }

    /// False while it is paused, or halted by a debugger. A guest that hangs or has crashed still runs.
    pub fn is_running(&self) -> bool {
        self.qemu.is_running()
    }

    /// Lets it run. A console that was opened before this call misses no byte.
    pub fn resume(&self) {
        thread::sleep(PTY_NOTICED);
        self.qemu.resume();
    }

    /// Presses the reset button. It then runs, even if it was paused.
    pub fn reset(&self) {
        self.qemu.reset();
    }

    /// A command line by which another process does [`Firmware::reset`]. It holds the guest for 1.2 s, so that a
    /// console that was just opened misses no byte. [`Firmware::wait_for`] still sees what came before such a reset.
    pub fn reset_command(&self) -> Vec<String> {
        qemu::reset_command(self.monitor_port)
    }

    /// The start of a command line that writes an ELF through the gdb stub and then does [`Firmware::reset_command`];
    /// append the ELF. Later resets keep the new image. The guest must come from [`Firmware::start_flashable`].
    pub fn flash_command(&self) -> Vec<String> {
        self.flash_command_with(&self.monitor_port.to_string())
    }

    fn flash_command_with(&self, monitor_port: &str) -> Vec<String> {
        let gdb = self.flasher.as_ref().expect("the guest is a flashable one").display().to_string();
        vec![source::path("flash-guest").display().to_string(), gdb, self.gdb_port.to_string(), monitor_port.into()]
    }

    /// Everything that it has printed, whether or not the console was open.
    pub fn console_log(&self) -> Vec<u8> {
        self.qemu.console_log()
    }

    /// Waits until it has printed `text` since the last resume or reset.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.qemu.wait_for(text);
    }
}

pub(crate) fn image() -> Result<PathBuf, Missing> {
    debian::check_host("firmware under QEMU")?;
    Ok(qemu::image("firmware", "virtual-firmware", &[include_str!("../virtual-firmware")]))
}
