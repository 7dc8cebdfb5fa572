//! The flags of `turnwire serve`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, Command, FromArgMatches};
use ipnet::IpNet;
use url::Url;

use super::{Limits, Provider, Secret, units};

/// The server's settings. Each is a flag, and also `TURNWIRE_<FLAG>` in the environment.
#[derive(Debug, Clone, Args)]
pub struct Settings {
    /// Address to serve on. Other than loopback needs a JWT setting or --allow-anonymous
    #[arg(long, default_value = "127.0.0.1:8787", value_name = "IP:PORT", value_parser = units::address)]
    pub(crate) listen: SocketAddr,
    /// Folder for the embedded database, files and caches
    #[arg(long, default_value = "./turnwire-data", value_name = "DIR")]
    pub(crate) data_dir: PathBuf,
    /// Agents, models and HTTP tools [default: turnwire.toml, if present]
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// MCP servers, as {"mcpServers":{...}}
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Option<PathBuf>,
    /// Folder of NAME/SKILL.md; separate several with colons
    #[arg(long, value_name = "DIR", value_delimiter = ':')]
    pub(crate) skills_dir: Vec<PathBuf>,
    /// Folder of documents that agents search and cite
    #[arg(long, value_name = "DIR")]
    pub(crate) knowledge_dir: Option<PathBuf>,
    /// Base of signed links [default: the host that the client called]
    #[arg(long, value_name = "URL", value_parser = units::http_url)]
    pub(crate) public_url: Option<Url>,
    /// Serve no chat page at /
    #[arg(long, value_parser = BoolishValueParser::new())]
    pub(crate) no_page: bool,
    /// How logs are written; RUST_LOG picks what is written
    #[arg(long, value_enum, default_value_t)]
    pub(crate) log_format: LogFormat,

    /// Model id [default on loopback: demo]. Its key is TURNWIRE_API_KEY
    #[arg(long, help_heading = "Model")]
    pub(crate) model: Option<String>,
    /// The API that the model's server speaks [default: openai-responses at OpenAI, else openai]
    #[arg(long, value_enum, help_heading = "Model")]
    pub(crate) provider: Option<Provider>,
    /// Base URL, such as http://localhost:11434/v1 [default: the provider's own]
    #[arg(long, value_name = "URL", value_parser = units::http_url, help_heading = "Model")]
    pub(crate) model_url: Option<Url>,
    /// The model's context size, which every request is made to fit
    #[arg(long, value_name = "TOKENS", help_heading = "Model")]
    pub(crate) context_tokens: Option<NonZeroUsize>,
    /// Model that titles conversations [default: none; the first message is the title]
    #[arg(long, value_name = "MODEL", help_heading = "Model")]
    pub(crate) title_model: Option<String>,

    /// Keys that sign users' tokens. For HS256, set TURNWIRE_JWT_SECRET instead
    #[arg(long, value_name = "URL", value_parser = units::http_url, help_heading = "Access")]
    pub(crate) jwks_url: Option<Url>,
    /// The `iss` that tokens must have
    #[arg(long, value_name = "ISS", help_heading = "Access")]
    pub(crate) jwt_issuer: Option<String>,
    /// The `aud` that tokens must have
    #[arg(long, value_name = "AUD", help_heading = "Access")]
    pub(crate) jwt_audience: Option<String>,
    /// Let callers without a token reach public agents
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Access")]
    pub(crate) allow_anonymous: bool,
    /// Browser origins to let in, besides our own; separate several with commas
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = units::origin, help_heading = "Access")]
    pub(crate) allow_origin: Vec<String>,
    /// Networks of proxies whose X-Forwarded-For we believe
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = units::network, help_heading = "Access")]
    pub(crate) trusted_proxy: Vec<IpNet>,
    /// Private networks that attached URLs may be fetched from
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = units::network, help_heading = "Access")]
    pub(crate) allow_fetch: Vec<IpNet>,

    /// Postgres, in place of the embedded database
    #[arg(long, value_name = "URL", help_heading = "Replicas")]
    pub(crate) database_url: Option<Secret>,
    /// How many connections a replica opens to Postgres
    #[arg(long, default_value_t = 16, value_name = "N", value_parser = clap::value_parser!(u16).range(3..), help_heading = "Replicas")]
    pub(crate) database_connections: u16,
    /// Redis or Valkey, for live events between replicas
    #[arg(long, value_name = "URL", help_heading = "Replicas")]
    pub(crate) redis_url: Option<Secret>,
    /// s3://BUCKET/PREFIX or file:///FOLDER, in place of the data folder's files
    #[arg(long, value_name = "URL", help_heading = "Replicas")]
    pub(crate) blob_url: Option<Url>,

    #[command(flatten)]
    pub(crate) limits: Limits,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

impl Settings {
    /// Reads flags as the `turnwire` command does, such as `["--listen", "127.0.0.1:0"]`. What they
    /// leave out comes from the environment.
    pub fn from_flags(
        flags: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        let command = Self::augment_args(Command::new("turnwire").no_binary_name(true));
        Self::from_arg_matches(&with_environment(command).try_get_matches_from(flags)?)
    }
}

/// Lets `TURNWIRE_<FLAG>` stand in for each flag. An empty variable counts as unset.
pub fn with_environment(command: Command) -> Command {
    let command = command.mut_args(|arg| {
        let Some(flag) = arg.get_long() else {
            return arg;
        };
        let name = format!("TURNWIRE_{}", flag.to_uppercase().replace('-', "_"));
        match std::env::var_os(&name) {
            Some(value) if value.is_empty() => arg,
            _ => arg.env(name).hide_env(true),
        }
    });
    command.mut_subcommands(with_environment)
}
