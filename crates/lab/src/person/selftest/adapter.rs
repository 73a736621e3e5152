//! What a report says about a serial port. A USB serial number is left out.

use std::path::Path;

use boardhand_link::{FlowControl, Port, SerialEndpoint, SerialSettings, list_ports, port_driver};

use super::{
    redact::Redactor,
    report::{Adapter, LinkReport},
};

/// A report with no checks yet. The port is not opened.
pub(super) async fn describe(settings: &SerialSettings, redactor: &Redactor) -> LinkReport {
    let (link, has_settings) = match &settings.port {
        Port::Path(_) | Port::Usb { .. } => ("serial", true),
        Port::Remote(socket) => (socket.scheme(), socket.scheme() == "rfc2217"),
        Port::Place(_) => ("labgrid", false),
    };
    let mut report = LinkReport {
        link: link.into(),
        settings: has_settings.then(|| line_settings(settings)),
        ..LinkReport::default()
    };
    let endpoint = SerialEndpoint::new(settings.clone());
    let look = move || {
        let path = endpoint.ok()?.inspect().ok()?.path;
        let listed = list_ports().into_iter().find(|port| Path::new(&port.path) == path);
        Some((listed, port_driver(&path), path))
    };
    if let Ok(Some((listed, driver, path))) = tokio::task::spawn_blocking(look).await {
        let (usb, description) = listed.map(|port| (port.usb, port.description)).unwrap_or_default();
        let serial = usb.as_ref().and_then(|usb| usb.serial.as_deref());
        let adapter = Adapter {
            usb: usb.as_ref().map(|usb| format!("{:04x}:{:04x}", usb.vendor, usb.product)),
            description: description.map(|text| redactor.label(&text, serial)),
            driver: driver.map(|text| redactor.label(&text, None)),
        };
        report.port = Some(redactor.message(&path.to_string_lossy()));
        report.adapter = Some(adapter).filter(|adapter| *adapter != Adapter::UNKNOWN);
    }
    report
}

fn line_settings(settings: &SerialSettings) -> String {
    let SerialSettings { flow_control, lines, .. } = settings;
    let flow_control = match flow_control {
        FlowControl::None => "no",
        FlowControl::Software => "XON/XOFF",
        FlowControl::Hardware => "RTS/CTS",
    };
    let cleared = [(lines.dtr, ", DTR cleared"), (lines.rts, ", RTS cleared")];
    let cleared = String::from_iter(cleared.into_iter().filter(|(level, _)| *level == Some(false)).map(|it| it.1));
    format!("{}, {flow_control} flow control{cleared}", settings.framing())
}
