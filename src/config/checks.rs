//! Refuses combinations of settings that are unsafe or cannot work.

use super::{Config, ConfigError};

impl Config {
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        self.check_access()?;
        self.check_tool_proof()?;
        self.check_cluster()?;
        self.settings.limits.check()
    }

    fn check_access(&self) -> Result<(), ConfigError> {
        let settings = &self.settings;
        if self.is_local() && !settings.listen.ip().is_loopback() {
            return Err(ConfigError::new(
                "--listen",
                "an address other than loopback needs TURNWIRE_JWT_SECRET, --jwks-url or --allow-anonymous",
            ));
        }
        if self.admin_token.as_ref().is_some_and(|s| s.0.len() < 16) {
            return Err(ConfigError::new(
                "TURNWIRE_ADMIN_TOKEN",
                "must be at least 16 characters, or it can be guessed; try `openssl rand -hex 32`",
            ));
        }
        if self.jwt_secret.as_ref().is_some_and(|s| s.0.len() < 32) {
            return Err(ConfigError::new(
                "TURNWIRE_JWT_SECRET",
                "must be at least 32 characters, or it can be guessed; try `openssl rand -hex 32`",
            ));
        }
        let claim_checks = [
            ("--jwt-issuer", &settings.jwt_issuer),
            ("--jwt-audience", &settings.jwt_audience),
        ];
        match claim_checks.iter().find(|(_, value)| value.is_some()) {
            None if settings.jwks_url.is_some() => Err(ConfigError::new(
                "--jwks-url",
                "needs --jwt-audience or --jwt-issuer, or tokens that the same keys signed for other apps would get in",
            )),
            Some((flag, _)) if !self.checks_tokens() => Err(ConfigError::new(
                flag,
                "checks nothing without TURNWIRE_JWT_SECRET or --jwks-url",
            )),
            _ => Ok(()),
        }
    }

    /// A tool that cannot tell our calls from a stranger's would believe any `user` it is sent.
    fn check_tool_proof(&self) -> Result<(), ConfigError> {
        if self.is_local() || self.tool_secret.is_some() {
            return Ok(());
        }
        let unproven = self
            .tools
            .iter()
            .filter(|(_, tool)| tool.headers.is_empty() && tool.auth.is_none());
        let tools = unproven.map(|(name, tool)| (format!("tools.{name}"), &tool.url));
        let agents = self.agents.iter().filter_map(|(id, agent)| {
            Some((
                format!("agents.{id}.context_url"),
                agent.context_url.as_ref()?,
            ))
        });
        let webhooks = self
            .webhooks
            .iter()
            .map(|hooks| ("webhooks.url".to_owned(), &hooks.url));
        for (setting, url) in tools.chain(agents).chain(webhooks) {
            let problem = format!(
                "{setting} cannot tell this server's calls from forged ones; set this to sign them, or give a tool a secret in `headers`"
            );
            let error = ConfigError::new("TURNWIRE_TOOL_SECRET", problem);
            match url.host_str() {
                Some("localhost" | "127.0.0.1" | "[::1]") => tracing::warn!("{error}"),
                _ => return Err(error),
            }
        }
        Ok(())
    }

    fn check_cluster(&self) -> Result<(), ConfigError> {
        let settings = &self.settings;
        match (
            &settings.database_url,
            &settings.redis_url,
            &settings.blob_url,
        ) {
            (Some(_), _, None) => Err(ConfigError::new(
                "--blob-url",
                "is needed with --database-url, or other replicas could not read this one's files; give s3://BUCKET or a shared file:///FOLDER",
            )),
            (Some(_), None, _) => Err(ConfigError::new(
                "--redis-url",
                "is needed with --database-url, or a client could not follow a turn that runs on another replica",
            )),
            (None, Some(_), _) => Err(ConfigError::new(
                "--database-url",
                "is needed with --redis-url, because replicas cannot share the embedded database",
            )),
            _ => Ok(()),
        }
    }
}
