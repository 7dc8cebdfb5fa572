//! What the rest of the server asks of tables, and the files that are made from them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::cache::Entry;
use super::error::{DocumentError, Result};
use super::format::holds_table;
use super::media_type::SVG;
use super::scratch::Scratch;
use super::service::{Documents, Source, a_few_at_a_time};
use super::tables::{
    self, Database, LoadTables, Query, Save, SaveFormat, Selection, Table, TableDefinition,
    TableFile,
};
use super::word::{Picture, WriteWord};
use crate::fairness::pace;

#[derive(Debug)]
pub struct QueryRequest {
    pub sql: String,
    /// Tables that the model defines, each with the file that it names.
    pub definitions: Vec<(Source, TableDefinition)>,
    pub save: Option<SaveFormat>,
}

impl QueryRequest {
    pub fn new(sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            definitions: Vec::new(),
            save: None,
        }
    }
}

#[derive(Debug)]
pub struct QueryOutput {
    pub text: String,
    /// The whole result as a file, if one was asked for.
    pub saved: Option<Scratch>,
}

type Loaded = Result<Entry<Vec<Table>>>;

impl Documents {
    /// The tables of these files with their columns, types, sizes and notes; empty if there are
    /// none. Where two files would give the same table name, the earlier one keeps it.
    pub async fn describe_tables(&self, sources: &[Source]) -> Result<String> {
        let files = table_files(sources);
        let loaded = self.load_all(&files).await;
        let lines = files
            .iter()
            .zip(loaded)
            .map(|((_, file), entry)| match entry {
                Ok(entry) => tables::describe(&file.name, &entry.summary),
                Err(error) => error.to_string(),
            });
        Ok(lines.collect::<Vec<_>>().join("\n"))
    }

    /// Runs one read-only statement over the files that it names.
    pub async fn query(&self, sources: &[Source], request: QueryRequest) -> Result<QueryOutput> {
        let QueryRequest {
            sql,
            definitions,
            save,
        } = request;
        let mut defined: Vec<(TableFile, Entry<Vec<Table>>)> = Vec::new();
        for (source, definition) in &definitions {
            let file = TableFile::defined(&definition.name, defined.iter().map(|(file, _)| file))?;
            let entry = self
                .load(source, &file.table, Some(Selection::new(definition)?))
                .await?;
            defined.push((file, entry));
        }
        let files = table_files(sources);
        let mut named = Vec::new();
        for (source, file) in &files {
            // Each test reads the whole statement.
            pace().await;
            named.extend(file.may_be_in(&sql).then(|| (*source, file.clone())));
        }
        let loaded = self.load_all(&named).await;

        let database = |file: &TableFile, entry: &Entry<Vec<Table>>| {
            Database::new(file.clone(), entry.path.clone(), entry.summary.clone())
        };
        let found = named
            .iter()
            .zip(&loaded)
            .filter_map(|((_, file), entry)| Some(database(file, entry.as_ref().ok()?)));
        let mut databases: Vec<Database> = found.collect();
        for (file, entry) in &defined {
            database(file, entry).add_over(&mut databases);
        }
        let saved = match save {
            Some(_) => Some(self.cache.scratch().await?),
            None => None,
        };
        let all_files = files
            .iter()
            .map(|(_, file)| file)
            .chain(defined.iter().map(|(file, _)| file));
        let query = Query {
            sql,
            databases,
            files: all_files.cloned().collect(),
            save: save.zip(saved.as_deref()).map(|(format, path)| Save {
                format,
                path: path.to_owned(),
            }),
            time_limit: self.config.sql_time_limit,
            memory_limit: self.config.memory_limit,
        };
        let unloaded = loaded.iter().find_map(|entry| entry.as_ref().err());
        match (self.run_query(query).await, unloaded) {
            (Err(DocumentError::Query(error)), Some(unloaded)) => {
                Err(DocumentError::Query(format!("{unloaded}\n{error}")))
            }
            (outcome, _) => outcome.map(|text| QueryOutput { text, saved }),
        }
    }

    /// A Word file of this Markdown, which may name these images.
    pub async fn write_word(&self, markdown: String, images: &[Source]) -> Result<Scratch> {
        let picture = |Source { file, path, .. }: &Source| Picture {
            name: file.name.clone(),
            path: path.clone(),
            is_svg: file.mime_type == SVG,
        };
        let file = self.cache.scratch().await?;
        let job = WriteWord {
            markdown,
            pictures: images.iter().map(picture).collect(),
            output: file.to_path_buf(),
        };
        self.run_in_worker(job).await?;
        Ok(file)
    }

    async fn load_all(&self, files: &[(&Source, TableFile)]) -> Vec<Loaded> {
        a_few_at_a_time(
            files
                .iter()
                .map(|(source, file)| self.load(source, &file.table, None)),
        )
        .await
    }

    async fn load(&self, source: &Source, table: &str, selection: Option<Selection>) -> Loaded {
        // The database holds the table's name, which depends on the other files.
        let mut hasher = DefaultHasher::new();
        (table, &selection).hash(&mut hasher);
        let name = format!("{}.{:x}.db", source.file.blob, hasher.finish());
        let load = |output| async move {
            let job = LoadTables {
                input: source.input()?,
                table: table.to_owned(),
                selection,
                output,
            };
            self.run_in_worker(job).await
        };
        let entry = self.cache.entry(source.conversation, name, load).await;
        entry.map_err(|error| error.in_file(&source.file.name))
    }

    async fn run_query(&self, query: Query) -> Result<String> {
        // The query stops itself. This is for one that is stuck inside a single function.
        let grace = match query.has_other_work() {
            true => self.config.time_limit,
            false => Duration::from_secs(1),
        };
        self.workers
            .run(query, self.config.sql_time_limit + grace)
            .await
    }
}

fn table_files(sources: &[Source]) -> Vec<(&Source, TableFile)> {
    let sources = sources.iter().filter(|source| holds_table(&source.file));
    let files = TableFile::name_all(sources.clone().map(|source| source.file.name.as_str()));
    sources.zip(files).collect()
}
