//! Each of our tools, declared once. Its listing, its dispatch and `docs/tools.md` follow.

use boardhand_bus as bus;
use boardhand_lab::ops;
use boardhand_testing::StartTest;
use boardhand_toolset::Effect::{Acts, Looks, Saves};

use super::declaration::Declaration;

pub fn declarations() -> Vec<Declaration> {
    vec![
        Declaration::of::<ops::list::List>(
            "board_list",
            "List boards",
            Looks,
            "List the configured boards, the open sessions and this machine's ports or devices. Opens no port, except \
             for a board's buses.",
        ),
        Declaration::of::<ops::open::Open>(
            "console_open",
            "Open a console",
            Acts,
            "Open a session and start capturing; sends nothing. Not needed for a board: its name is a session in every \
             tool, and with none given the default board is meant.",
        ),
        Declaration::of::<ops::run::Run>(
            "console_run",
            "Run a command",
            Acts,
            "Run one command in the shell, bootloader or REPL that is there, logging in if needed, and get its output \
             and exit code. It runs exactly as written or not at all; cd and variables persist. If \
             running, go on with console_wait.",
        ),
        Declaration::of::<ops::send::Send>(
            "console_send",
            "Send raw input",
            Acts,
            "Send raw text, keys or bytes, and get what came back: for a running command's question, menus and \
             full-screen programs. Nothing is checked: for commands use console_run.",
        ),
        Declaration::of::<ops::wait::Wait>(
            "console_wait",
            "Wait on a console",
            Saves,
            "Wait for the running job or a boot to end, or for a pattern or quiet, and get what is new since the last \
             reply. A crash ends the wait.",
        ),
        Declaration::of::<ops::read::Read>(
            "console_read",
            "Read a console's log",
            Saves,
            "Read a session's log or screen, even after it has ended. Reading never consumes.",
        ),
        Declaration::of::<ops::control::Control>(
            "console_control",
            "Control a link",
            Acts,
            "Interrupt the running command, send a break, SysRq key or signal, or change the link.",
        ),
        Declaration::of::<ops::close::Close>(
            "console_close",
            "Close a console",
            Acts,
            "Close a session: frees its port, ends its program or shell, and discards its log.",
        ),
        Declaration::of::<ops::enter::Enter>(
            "board_enter",
            "Enter a shell or bootloader",
            Acts,
            "Bring a board to its shell or bootloader: log in, unlock, reboot, stop autoboot or boot on. A locked \
             shell replies needs_key with a challenge for the user.",
        ),
        Declaration::of::<ops::power::Power>(
            "board_power",
            "Switch a board's power",
            Acts,
            "Switch, cycle or reset a board by its configured means, and get its boot.",
        ),
        Declaration::of::<ops::flash::Flash>(
            "board_flash",
            "Flash a board",
            Acts,
            "Run a configured flash command; get its output and exit code, the boot and any test results. Else only \
             wait_for checks the firmware.",
        ),
        Declaration::of::<ops::transfer::Transfer>(
            "board_transfer",
            "Copy files",
            Acts,
            "Copy a file or folder to or from a board, or U-Boot's memory, even over a bare serial console. Sends only \
             what differs, checks by hash, and replaces a file only when whole. If running, go on with console_wait.",
        ),
        Declaration::of::<ops::boots::Boots>(
            "board_boots",
            "List and compare boots",
            Saves,
            "List a board's boots with their stages and faults, also from earlier sessions; or compare two: new lines, \
             missing lines and slower stages.",
        ),
        Declaration::of::<ops::events::Events>(
            "board_events",
            "Take alerts and events",
            Looks,
            "Take all unread alerts (panics, OOM kills, driver errors) and events (lost links, resets, USB plugs).",
        ),
        Declaration::with_front(
            |request, front| StartTest {
                request,
                lab: front.client.lab.clone(),
                tools: super::agents_step_tools(front.registry.clone()),
            },
            "board_test",
            "Run a test",
            Acts,
            "Run calls of these tools as a test, once or many times: gives pass, fail, crash or error, the failure rate \
             and each failure's evidence. If running, go on with console_wait.",
        ),
        Declaration::of::<ops::debug::Inspect>(
            "debug_inspect",
            "Look at a target with the debugger",
            Acts,
            "Say where a board's firmware or program is, and why: halts it, gives the backtrace with variables, the \
             source line and any fault's cause, and leaves it running or halted as it was. Also reads threads, \
             expressions, memory and peripherals. Use it first when a board is silent.",
        ),
        Declaration::of::<ops::debug::Run>(
            "debug_run",
            "Run a target to its next stop",
            Acts,
            "Continue, step or reset the target, or start or attach to a Linux program, and get its next stop: at \
             `until`, at a change of `watch`, or at a crash. It then stays halted, and its console is mute, until \
             continue or detach. If the status is running, use the console to provoke the stop, or console_wait.",
        ),
        Declaration::of::<ops::debug::Command>(
            "debug_command",
            "Run a gdb command",
            Acts,
            "Run any gdb command on the target, which is halted meanwhile. Needs allow.local.",
        ),
        Declaration::converting(
            bus::Request::I2c,
            "bus_i2c",
            "Use an I2C bus",
            Acts,
            "Find I2C buses and chips, and read or write up to 4096 bytes: on this machine, or on a board at its shell \
             or U-Boot.",
        ),
        Declaration::converting(
            bus::Request::Spi,
            "bus_spi",
            "Use an SPI device",
            Acts,
            "List spidev devices, or exchange up to 4096 bytes with one: on this machine, or on a board at its shell.",
        ),
        Declaration::converting(
            bus::Request::Gpio,
            "bus_gpio",
            "Use a GPIO line",
            Acts,
            "List, read, drive or pulse GPIO lines, or wait for an edge: on this machine, or on a board at its shell \
             or U-Boot.",
        ),
        Declaration::converting(
            bus::Request::Pwm,
            "bus_pwm",
            "Use a PWM channel",
            Acts,
            "List, read, set or disable PWM channels: on this machine, or on a board at its shell.",
        ),
        Declaration::converting(
            bus::Request::Can,
            "bus_can",
            "Use a CAN bus",
            Acts,
            "List CAN interfaces, send a frame, or capture frames: on this machine, or on a board at its shell.",
        ),
    ]
}
