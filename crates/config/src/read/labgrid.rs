//! The `labgrid` section, and labgrid's own variables.

use super::field::Result;
use super::section::Section;
use crate::Coordinator;
use crate::labgrid::coordinator;

const VARIABLE: &str = "LG_COORDINATOR";

/// The file comes before the variable, as for labgrid-client. An untrusted one does not fall back on
/// it, since another farm may have places of the same names.
pub fn labgrid(section: &Section) -> Result<Coordinator> {
    let field = section.get("coordinator");
    let found = match field.parse(coordinator)? {
        Some(address) => {
            let is_approved = field.reader.claim(&["coordinator", &address.to_string()], &[]).is_some();
            let users_own = field.reader.environment.variable(VARIABLE).and_then(|text| coordinator(text).ok());
            if !is_approved && users_own.as_ref() != Some(&address) {
                return Ok(Coordinator::Withheld(field.withhold()));
            }
            Coordinator::At(address)
        }
        None => match field.overridden_by(VARIABLE).parse(coordinator) {
            Ok(address) => address.map_or(Coordinator::Unset, Coordinator::At),
            Err(error) => Coordinator::Unusable(error),
        },
    };
    // The coordinator's address is then meant as the proxy sees it, and may be another machine's here.
    let proxy = field.reader.environment.nonempty_variable("LG_PROXY");
    let unsupported = || field.overridden_by("LG_PROXY").error("is set, but boardhand opens no SSH tunnels to a farm");
    Ok(proxy.map_or(found, |_| Coordinator::Unusable(unsupported())))
}
