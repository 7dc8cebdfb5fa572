//! A visitor's token: a random id that this server has signed. It makes a visitor the same in each
//! request, and nothing more. Limits still count under the visitor's address.

use uuid::Uuid;

use super::identity::AuthError;
use super::signer::Signer;
use crate::domain::now_ms;

pub(super) const PREFIX: &str = "visitor.";
const LIFE_MS: i64 = 30 * 86_400_000;

pub struct VisitorToken {
    pub token: String,
    /// Epoch milliseconds.
    pub expires_at: i64,
}

pub(super) fn mint(signer: &Signer, id: Uuid) -> VisitorToken {
    let expires_at = now_ms() + LIFE_MS;
    let claims = format!("{PREFIX}{}.{expires_at}", id.simple());
    let token = format!("{claims}.{}", signer.sign(claims.as_bytes()));
    VisitorToken { token, expires_at }
}

/// The visitor's id, and when the token expires.
pub(super) fn verify(signer: &Signer, token: &str) -> Result<(Uuid, i64), AuthError> {
    let read = || {
        let (claims, signature) = token.rsplit_once('.')?;
        let (id, expires_at) = claims.strip_prefix(PREFIX)?.split_once('.')?;
        let read = (id.parse().ok()?, expires_at.parse().ok()?);
        signer.verify(claims.as_bytes(), signature).then_some(read)
    };
    match read() {
        Some((id, expires_at)) if expires_at > now_ms() => Ok((id, expires_at)),
        Some(_) => Err(AuthError::Invalid("it has expired".to_owned())),
        None => Err(AuthError::Invalid("this server did not make it".to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_ends_at_its_expiry() {
        let signer = Signer::new("key");
        let claims = format!("{PREFIX}{}.{}", Uuid::nil().simple(), now_ms() - 1);
        let token = format!("{claims}.{}", signer.sign(claims.as_bytes()));
        let refusal = verify(&signer, &token).unwrap_err().to_string();
        assert_eq!(refusal, "The token was refused: it has expired.");
    }
}
