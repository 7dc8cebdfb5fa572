//! Builds every part from the settings, and joins them.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::{App, Server, replica};
use crate::agent::Roster;
use crate::auth::{Auth, Signer};
use crate::blobs::Blobs;
use crate::config::{Config, ConfigError, Settings};
use crate::documents::{Documents, DocumentsConfig, started_as_worker};
use crate::http_client::HttpClient;
use crate::knowledge::Knowledge;
use crate::model::Model;
use crate::quotas::Quotas;
use crate::server::{self, Door, Lanes, Page, Service};
use crate::store::Store;
use crate::telemetry::Traces;
use crate::tools::{self, Callable, EmbeddedTool, HttpTool, McpServers, Toolbox};
use crate::turn::{Conversations, Skills, Turns};
use crate::workspace::{Fetcher, Files, Links};

pub(super) async fn start(app: App, settings: Settings) -> Result<Server, ConfigError> {
    if started_as_worker() {
        let advice =
            "call turnwire::run_worker_if_asked() first, or name a worker with App::worker";
        return Err(ConfigError::new("main", advice));
    }
    let loading = tokio::task::spawn_blocking(|| Ok((load(settings)?, Traces::from_env()?)));
    let (config, traces): (Config, _) = loading
        .await
        .map_err(|e| ConfigError::new("--config", e))??;
    let (settings, limits) = (&config.settings, &config.settings.limits);
    let http = Arc::new(HttpClient::default());
    let auth = Auth::new(&config, http.clone())?;
    let store = open_store(settings).await?;
    let listen_failed = |error| ConfigError::new(format!("--listen {}", settings.listen), error);
    let listener = server::bind(settings.listen, limits).map_err(listen_failed)?;
    let address = listener.local_addr().map_err(listen_failed)?;

    let files = Arc::new(open_files(&app, settings, &store, address).await?);
    let knowledge = settings.knowledge_dir.clone();
    let knowledge = knowledge.map(|folder| Knowledge::start(folder, files.clone()));
    let toolbox = Arc::new(toolbox(app, &config, knowledge.clone(), &http)?);
    let title_model = settings
        .title_model
        .as_ref()
        .map(|name| Model::new(config.models[name].clone(), http.clone()));
    let (id, closing) = (Uuid::new_v4(), CancellationToken::new());
    let (replica, mirrors) = replica::join(settings, &files, id, closing.clone())
        .await?
        .unzip();
    let bus = replica.as_ref().map(|replica| replica.bus.clone());
    let turns = Arc::new(Turns {
        id,
        conversations: Conversations::new(store.clone(), limits.history_cache, mirrors),
        quotas: Quotas::new(limits.clone(), store.clone(), bus.clone()),
        bus,
        store,
        files,
        roster: Roster::new(&config, &toolbox, &http)?,
        mcp: McpServers::start(&config.mcp_servers, &toolbox, limits)?,
        skills: Skills(settings.skills_dir.clone()),
        knowledge,
        title_model: title_model
            .transpose()
            .map_err(|e| ConfigError::new("--title-model", e))?,
        traces,
        limits: limits.clone(),
        runners: TaskTracker::new(),
        draining: CancellationToken::new(),
        halted: CancellationToken::new(),
    });
    let service = Arc::new(Service {
        turns: turns.clone(),
        door: Door::new(&config, auth),
        page: Page::new(&config),
        metrics_token: config.metrics_token.clone(),
        frame_budget: Arc::new(Semaphore::new((limits.max_frames_in_flight >> 10) as usize)),
        decoders: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        frame_lanes: Lanes::default(),
        tasks: TaskTracker::new(),
        closing,
    });
    let serves_demo = turns.roster.serves_demo();
    if let Some(replica) = replica {
        service.tasks.spawn(turns.clone().relay(replica));
    }
    service.tasks.spawn(turns.keep_house());
    service
        .tasks
        .spawn(server::serve(listener, service.clone()));
    Ok(Server {
        address,
        service,
        serves_demo,
    })
}

/// Blocks.
fn load(settings: Settings) -> Result<Config, ConfigError> {
    let skills = settings
        .skills_dir
        .iter()
        .map(|folder| ("--skills-dir", folder));
    for (flag, folder) in skills.chain(
        settings
            .knowledge_dir
            .iter()
            .map(|f| ("--knowledge-dir", f)),
    ) {
        std::fs::read_dir(folder).map_err(|error| in_folder(flag, folder, error))?;
    }
    let config = Config::load(settings)?;
    let data_dir = &config.settings.data_dir;
    let mut private = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    private
        .recursive(true)
        .create(data_dir)
        .map_err(|error| in_folder("--data-dir", data_dir, error))?;
    Ok(config)
}

async fn open_store(settings: &Settings) -> Result<Store, ConfigError> {
    if let Some(url) = &settings.database_url {
        let shared = Store::postgres(&url.0).await;
        return shared.map_err(|error| ConfigError::new("--database-url", error));
    }
    let embedded = Store::embedded(&settings.data_dir).await;
    embedded.map_err(|error| in_folder("--data-dir", &settings.data_dir, error))
}

async fn open_blobs(settings: &Settings) -> Result<Blobs, ConfigError> {
    let opened = Blobs::open(settings.blob_url.as_ref(), &settings.data_dir).await;
    opened.map_err(|error| match settings.blob_url {
        Some(_) => ConfigError::new("--blob-url", error),
        None => in_folder("--data-dir", &settings.data_dir, error),
    })
}

async fn open_files(
    app: &App,
    settings: &Settings,
    store: &Store,
    address: SocketAddr,
) -> Result<Files, ConfigError> {
    let limits = &settings.limits;
    let cache_dir = std::path::absolute(settings.data_dir.join("cache"));
    let cache_dir =
        cache_dir.map_err(|error| in_folder("--data-dir", &settings.data_dir, error))?;
    let link_key = store
        .secret("links")
        .await
        .map_err(|error| ConfigError::new("the database", error))?;
    Ok(Files {
        store: store.clone(),
        blobs: open_blobs(settings).await?,
        documents: Documents::new(DocumentsConfig {
            cache_dir: cache_dir.clone(),
            cache_bytes: limits.file_cache,
            worker: app.worker.clone(),
            time_limit: limits.parse_time,
            sql_time_limit: limits.sql_time,
            memory_limit: limits.max_worker_memory,
        }),
        links: Links {
            signer: Signer::new(&link_key),
            life: limits.link_life,
            public_url: settings.public_url.clone(),
            listen_url: crate::config::local_url(address),
        },
        fetcher: Fetcher::new(
            settings.allow_fetch.clone(),
            limits.max_fetch,
            limits.fetch_time,
        ),
        limits: limits.clone(),
        cache_dir,
    })
}

fn toolbox(
    app: App,
    config: &Config,
    knowledge: Option<Arc<Knowledge>>,
    http: &Arc<HttpClient>,
) -> Result<Toolbox, ConfigError> {
    let limits = &config.settings.limits;
    let built_in = tools::file_tools(limits)
        .into_iter()
        .chain(tools::interactions::tools());
    let built_in = built_in.chain(knowledge.map(tools::knowledge_tool));
    let built_in = built_in
        .map(|tool| Arc::new(tool) as Arc<dyn Callable>)
        .collect();
    let signer = config
        .tool_secret
        .as_ref()
        .map(|secret| Signer::new(&secret.0));
    let embedded = app.tools.into_iter().map(EmbeddedTool::new);
    let mut host: Vec<Arc<dyn Callable>> = embedded.map(|tool| Arc::new(tool) as _).collect();
    for (name, tool) in &config.tools {
        host.push(Arc::new(HttpTool::new(
            name,
            tool.clone(),
            signer.clone(),
            http.clone(),
        )?));
    }
    Toolbox::new(built_in, host, app.hooks, limits)
}

fn in_folder(flag: &str, folder: &Path, problem: impl ToString) -> ConfigError {
    ConfigError::new(format!("{flag} {}", folder.display()), problem)
}
