//! Reading requests, and making responses.

use boardhand_api::{Code, Error};
use boardhand_lab::limits::REQUEST_BYTES;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    StatusCode, Uri,
    body::{Body, Bytes, Incoming},
    header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE},
};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wording::Page;
pub use crate::mcp::Response;

/// An error, sent in the form that it has in a reply.
pub struct Refusal(pub StatusCode, pub Error);

impl Refusal {
    pub fn not_allowed(status: StatusCode, message: &str, hint: &str) -> Self {
        Self(status, Error::new(Code::NotAllowed, message).with_hint(hint))
    }

    pub fn into_response(self) -> Response {
        let mut response = with_json(&json!({"error": self.1.json(&Page)}));
        *response.status_mut() = self.0;
        if self.0 == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code {
            Code::InvalidArgument | Code::LimitExceeded => StatusCode::BAD_REQUEST,
            Code::NotAllowed => StatusCode::FORBIDDEN,
            Code::NotFound | Code::UnknownSession => StatusCode::NOT_FOUND,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::CONFLICT,
        };
        Self(status, error)
    }
}

pub fn with_body(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).boxed());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn with_json(value: &Value) -> Response {
    with_body("application/json", value.to_string())
}

/// One that says that it is too long is refused unread.
pub async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_long = || {
        let message = format!("the request is longer than the limit of {REQUEST_BYTES} bytes");
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, Error::new(Code::LimitExceeded, message))
    };
    if body.size_hint().lower() > REQUEST_BYTES as u64 {
        return Err(too_long());
    }
    match Limited::new(body, REQUEST_BYTES).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_long()),
        Err(error) => Err(Error::invalid(format!("the request has broken off: {error}")).into()),
    }
}

pub async fn read_json<T: DeserializeOwned>(body: Incoming) -> Result<T, Refusal> {
    let body = read(body).await?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    Ok(serde_json::from_slice(body).map_err(|error| Error::invalid(format!("the body does not fit: {error:.200}")))?)
}

pub fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let value = uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned()).filter(|value| !value.is_empty())
}
