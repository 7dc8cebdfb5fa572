//! What is known of a model server from its address alone.

use url::Url;

use crate::config::Provider;

const OLLAMA_PORT: u16 = 11434;
/// What Chat Completions takes in one request, and Groq on any API.
const MAX_CHAT_TOOLS: usize = 128;
/// Anthropic allows only smaller images past this many.
const MAX_IMAGES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    Azure,
    DeepSeek,
    Gemini,
    Groq,
    Mistral,
    Ollama,
    OpenAi,
    OpenRouter,
    Vertex,
    /// A vendor that needs no special care, by its OpenTelemetry name.
    Named(&'static str),
    Unknown,
}

const DOMAINS: &[(&str, Vendor)] = &[
    ("anthropic.com", Vendor::Anthropic),
    ("api.cognitive.microsoft.com", Vendor::Azure),
    ("azure-api.net", Vendor::Azure),
    ("cognitiveservices.azure.com", Vendor::Azure),
    ("openai.azure.cn", Vendor::Azure),
    ("openai.azure.com", Vendor::Azure),
    ("openai.azure.us", Vendor::Azure),
    ("services.ai.azure.com", Vendor::Azure),
    ("deepseek.com", Vendor::DeepSeek),
    ("generativelanguage.googleapis.com", Vendor::Gemini),
    ("googleapis.com", Vendor::Vertex),
    ("groq.com", Vendor::Groq),
    ("mistral.ai", Vendor::Mistral),
    ("ollama.com", Vendor::Named("ollama")),
    ("openai.com", Vendor::OpenAi),
    ("openrouter.ai", Vendor::OpenRouter),
    ("cerebras.ai", Vendor::Named("cerebras")),
    ("cohere.ai", Vendor::Named("cohere")),
    ("cohere.com", Vendor::Named("cohere")),
    ("fireworks.ai", Vendor::Named("fireworks_ai")),
    ("minimax.io", Vendor::Named("minimax")),
    ("ml.cloud.ibm.com", Vendor::Named("ibm.watsonx.ai")),
    ("moonshot.ai", Vendor::Named("moonshot_ai")),
    ("perplexity.ai", Vendor::Named("perplexity")),
    ("together.ai", Vendor::Named("together_ai")),
    ("together.xyz", Vendor::Named("together_ai")),
    ("x.ai", Vendor::Named("x_ai")),
];

impl Vendor {
    pub fn at(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default();
        let is_under = |domain: &str| {
            let rest = host.strip_suffix(domain);
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        match DOMAINS.iter().find(|(domain, _)| is_under(domain)) {
            Some((_, vendor)) => *vendor,
            None if host.starts_with("bedrock")
                && ["amazonaws.com", "api.aws"].map(is_under).contains(&true) =>
            {
                Self::Named("aws.bedrock")
            }
            None if url.port() == Some(OLLAMA_PORT) => Self::Ollama,
            None => Self::Unknown,
        }
    }

    /// OpenTelemetry's `gen_ai.provider.name`.
    pub fn name(self, api: Provider) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Azure => "azure.ai.openai",
            Self::DeepSeek => "deepseek",
            Self::Gemini => "gcp.gemini",
            Self::Groq => "groq",
            Self::Mistral => "mistral_ai",
            Self::Ollama => "ollama",
            Self::OpenAi => "openai",
            Self::OpenRouter => "openrouter",
            Self::Vertex => "gcp.vertex_ai",
            Self::Named(name) => name,
            Self::Unknown if api == Provider::Anthropic => "anthropic_compatible",
            Self::Unknown => "openai_compatible",
        }
    }

    pub fn max_tools(self, api: Provider) -> usize {
        match api == Provider::Openai || self == Self::Groq {
            true => MAX_CHAT_TOOLS,
            false => usize::MAX,
        }
    }

    pub fn max_images(self) -> usize {
        match self {
            Self::Groq => 5,
            Self::Mistral => 8,
            _ => MAX_IMAGES,
        }
    }
}
