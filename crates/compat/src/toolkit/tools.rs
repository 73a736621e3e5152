//! The tools, by name.

use std::sync::Arc;

use boardhand_session::Direction::{Pull, Push};
use boardhand_toolset::{
    Effect::{self, Acts, Looks},
    Tool, text_result,
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    adb, build, client::Toolkit, device_info::device_info, exec, host, kind::Kind, login, notifications, open,
    sessions, stream, text::Outcome, transfer, uboot,
};

#[derive(Deserialize, JsonSchema)]
struct NoArguments {}

struct ToolList<'a> {
    toolkit: &'a Arc<Toolkit>,
    tools: Vec<Tool>,
}

pub fn all(toolkit: &Arc<Toolkit>) -> Vec<Tool> {
    let mut list = ToolList { toolkit, tools: Vec::new() };
    list.general();
    list.serial();
    list.ssh();
    list.host();
    list.adb();
    Kind::ALL.into_iter().for_each(|kind| list.verbs(kind));
    list.tools
}

impl ToolList<'_> {
    fn add<A: DeserializeOwned + JsonSchema, F: Future<Output = Outcome> + Send + 'static>(
        &mut self,
        name: &str,
        effect: Effect,
        description: &str,
        handler: impl Fn(Arc<Toolkit>, A) -> F + Send + Sync + 'static,
    ) {
        self.tools.push(Tool::adapter(self.toolkit, name, effect, description, move |toolkit, arguments| {
            let outcome = handler(toolkit, arguments);
            async move { text_result(outcome.await) }
        }));
    }

    fn general(&mut self) {
        let about = "Say hello, to check that the server answers.";
        self.add("greet_tool", Looks, about, |_, given| async { host::greet(given) });
        let about = "Tell the server's name, version and platform.";
        self.add("version_tool", Looks, about, |_, NoArguments {}| async { host::version() });
        let about = "Show a device's SSH, serial and ADB settings, without its passwords.";
        self.add("device_info_tool", Looks, about, |it, given| async move { device_info(&it.devices(), given) });
        let about = "Send the client a log message or a tool-list notification, to see how it treats them.";
        self.add(
            "notify_demo_tool",
            Looks,
            about,
            |it, given| async move { notifications::notify_demo(&it.client, given) },
        );
        let about = "Take the queued events: lost and reopened links, ended sessions, resets, crashes and USB plugs.";
        self.add("fetch_notifications_tool", Looks, about, |it, NoArguments {}| notifications::fetch_notifications(it));
        let about = "Describe the sessions of every kind: device, connection, age, transcript and state.";
        self.add("session_info", Looks, about, sessions::session_info);
        let about = "Tell the user and address of this server's machine, if it was started over SSH.";
        self.add(
            "host_info",
            Looks,
            about,
            |it, NoArguments {}| async move { host::host_info(&it.client.lab.environment) },
        );
    }

    fn serial(&mut self) {
        let about = "Open a serial port and start capturing; sends nothing. Arguments override the device's config.";
        self.add("serial_open", Acts, about, open::serial_open);
        let about = "Open or reuse a device's serial session and bring it to its shell: log in, and unlock PSH with \
                     `key` or the key provider. With neither, the reply has the challenge for the user.";
        self.add("serial_shell_login", Acts, about, login::serial_login);
        let about = "Reboot the board and stop its autoboot countdown. A crashed one is reset, if its config has \
                     `power`. Does nothing if it is in U-Boot already.";
        self.add("serial_enter_uboot", Acts, about, uboot::enter_uboot);
        let about = "Tell whether a serial console is in U-Boot, the system, a login or a boot. set has an unfamiliar \
                     prompt taken for U-Boot's.";
        self.add("serial_uboot_state", Acts, about, uboot::uboot_state);
        let about = "Copy a file to the board through its serial shell, by ZMODEM if it has rz, and verify it.";
        self.add("serial_upload", Acts, about, transfer::upload);
        let about = "Copy a file from the board through its serial shell, by ZMODEM if it has sz, and verify it.";
        self.add("serial_download", Acts, about, transfer::download);
    }

    fn ssh(&mut self) {
        let about = "Open a new SSH shell on a configured device.";
        self.add("ssh_shell_open", Acts, about, open::ssh_open);
        let about = "Open a new SSH shell and unlock PSH with `key` or the key provider. With neither, the reply has \
                     the challenge for the user; a call with its key goes on in that session.";
        self.add("ssh_shell_login", Acts, about, login::ssh_login);
        let about = "List the SSH connections that the board has.";
        self.add("ssh_shell_connection", Acts, about, exec::connection);
        let about = "Run a build in an SSH session and wait for it: its exit code, and its errors and warnings.";
        self.add("ssh_build", Acts, about, build::build);
        let about = "Copy a file to the board over SSH, by SFTP if it has that, and verify it.";
        self.add("ssh_sftp_upload", Acts, about, |it, given| transfer::sftp(it, Push, given));
        let about = "Copy a file from the board over SSH, by SFTP if it has that, and verify it.";
        self.add("ssh_sftp_download", Acts, about, |it, given| transfer::sftp(it, Pull, given));
    }

    fn host(&mut self) {
        let about = "List this machine's serial and parallel ports. Opens none.";
        self.add("port_scan_tool", Looks, about, |it, NoArguments {}| host::port_scan(it));
        let about = "List this machine's network adapters and their addresses. Sends nothing.";
        self.add("network_scan_tool", Looks, about, |it, NoArguments {}| host::network_scan(it));
        let about = "Work out which of this machine's subnets holds an address. Sends nothing.";
        self.add("subnet_check_tool", Looks, about, host::subnet_check);
        let about = "Start a PowerShell on this machine, not on a board.";
        self.add("power_shell_open", Acts, about, open::power_open);
    }

    fn adb(&mut self) {
        let about = "List the devices that adb sees.";
        self.add("adb_device_list", Looks, about, |it, NoArguments {}| host::adb_devices(it));
        let about = "Run one adb command for at most 15 s. No shell of this machine reads it, and its local files \
                     must be under the working directory or a folder in `allow.paths`.";
        self.add("adb_exec", Acts, about, adb::adb_exec);
        let about = "Open a lasting shell on an ADB device.";
        self.add("adb_shell_open", Acts, about, open::adb_open);
    }

    fn verbs(&mut self, kind: Kind) {
        let a_session = ["a serial session", "an SSH session", "a PowerShell session", "an ADB session"][kind as usize];
        let about = format!(
            "Run a command in {a_session}, and get its output, exit code and alerts as soon as it ends. Directory and \
             variables persist. One that outlasts the wait is left running{}.",
            if kind == Kind::Power { "" } else { "; ping, top, tail -f and the like are interrupted after 10 s" }
        );
        self.add(&kind.tool("exec"), Acts, &about, move |it, given| exec::exec(it, kind, given));
        let about = format!("Send a line to {a_session}, unchecked and without waiting: an answer to a question, say.");
        self.add(&kind.tool("write"), Acts, &about, move |it, given| stream::write(it, kind, given));
        let about = format!("Take the unread output and alerts of {a_session}. Output is captured all the time.");
        self.add(&kind.tool("read"), Looks, &about, move |it, given| stream::read(it, kind, given));
        let about = format!("Close {a_session}.");
        self.add(&kind.tool("close"), Acts, &about, move |it, given| sessions::close(it, kind, given));
        let about = format!("List the open {}s.", a_session.split_once(' ').unwrap_or_default().1);
        self.add(&kind.tool("list"), Looks, &about, move |it, NoArguments {}| sessions::list(it, kind));
        if kind != Kind::Power {
            let (name, about) = (kind.tool("send_ctrl"), format!("Press Ctrl+C, U, D or Z in {a_session}."));
            self.add(&name, Acts, &about, move |it, given| stream::send_ctrl(it, kind, given));
        }
    }
}
