//! The names that the `serial` tool takes for a port. What a name leads to is for the policy to judge.

/// The port's full path.
pub fn check(name: &str) -> Result<String, &'static str> {
    if cfg!(windows) {
        on_windows(name.trim()).ok_or("invalid serial port: expected a COM port such as COM3")
    } else {
        on_unix(name.trim()).ok_or(
            "invalid serial port: expected a device such as /dev/ttyUSB0, /dev/cu.usbserial-1 or /dev/serial/by-id/NAME",
        )
    }
}

fn on_unix(name: &str) -> Option<String> {
    let name = name.strip_prefix("/dev/").unwrap_or(name);
    let is_plain = |rest: &str| {
        !rest.is_empty()
            && !rest.contains("..")
            && rest.chars().all(|it| it.is_alphanumeric() || "._-:+=@#".contains(it))
    };
    let follows = |prefixes: &[&str], fits: &dyn Fn(&str) -> bool| {
        prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(fits))
    };
    // `tty` with only digits after it is a screen of this machine.
    let is_port = follows(&["tty"], &|rest| is_plain(rest) && !is_number(rest))
        || follows(&["cu.", "serial/by-id/", "serial/by-path/"], &is_plain)
        || follows(&["rfcomm", "serial", "pts/"], &is_number);
    is_port.then(|| format!("/dev/{name}"))
}

fn on_windows(name: &str) -> Option<String> {
    let name = name.strip_prefix(r"\\.\").unwrap_or(name).to_ascii_uppercase();
    name.strip_prefix("COM").filter(|number| is_number(number) && !number.starts_with('0'))?;
    Some(format!(r"\\.\{name}"))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unix_takes_serial_devices_only() {
        let ports = "ttyS1 ttyUSB0 ttyACM12 ttyAMA0 ttymxc2 rfcomm0 tty.usbmodem-1 cu.usbserial-0001 pts/7 serial0 \
                     serial/by-id/usb-FTDI_FT232R_A1-if00-port0 serial/by-path/pci-0000:00:14.0-usb-0:1:1.0";
        for name in ports.split_whitespace() {
            let path = format!("/dev/{name}");
            assert_eq!((on_unix(name), on_unix(&path)), (Some(path.clone()), Some(path)));
        }
        let others = r"/dev/ /dev/tty tty1 console sda /dev/null /etc/passwd ./ttyUSB0 /tmp/ttyUSB0 ../dev/ttyUSB0
            ttyUSB0/../sda serial/by-id/.. serial/by-id/../../sda pts/ptmx ttyUSB0?dtr=1 ttyUSB0%2f COM3 C:\tty cu.";
        for name in others.split_whitespace().chain([""]) {
            assert_eq!(on_unix(name), None, "{name}");
        }
    }

    #[test]
    fn windows_takes_com_ports_only() {
        for name in ["COM12", "com12", r"\\.\Com12"] {
            assert_eq!(on_windows(name).as_deref(), Some(r"\\.\COM12"));
        }
        for name in ["COM", "COM0", "COM3.txt", r"C:\COM3", r"\\.\C:", r"..\COM3", "LPT1", "/dev/ttyUSB0"] {
            assert_eq!(on_windows(name), None, "{name}");
        }
    }
}
