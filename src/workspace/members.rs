//! The files inside archives and e-mails, which tools name as `outer.zip/inner.csv`.

use uuid::Uuid;

use super::stream::of_file;
use super::{FileError, Workspace};
use crate::documents::{Source, is_container};
use crate::domain::{FileHandle, Origin, safe_name};

/// A call holds the names of them all, and a conversation may have a thousand full archives.
const MAX_MEMBERS_PER_CALL: usize = 10_000;

impl Workspace {
    /// A file or a member by its name, ready for a parser. A member is not stored for this.
    pub async fn find_source(&self, name: &str) -> Result<Source, FileError> {
        match self.find_member(name).await? {
            Some(member) => Ok(member),
            None => self.source(self.find(name).await?).await,
        }
    }

    /// The wanted ones of these files and of their members, ready for a parser. A container or
    /// member that cannot be read is left out here; reading or searching the container says why.
    pub async fn sources(
        &self,
        files: Vec<FileHandle>,
        wanted: fn(&FileHandle) -> bool,
    ) -> Result<Vec<Source>, FileError> {
        let documents = &self.shared.documents;
        let (mut sources, mut containers) = (Vec::new(), Vec::new());
        for file in files.into_iter().filter(|f| wanted(f) || is_container(f)) {
            let source = self.source(file).await?;
            containers.extend(is_container(&source.file).then(|| source.clone()));
            sources.extend(wanted(&source.file).then_some(source));
        }
        let mut members = Vec::new();
        for container in &containers {
            let listed = documents.members(container).await.unwrap_or_default();
            let usable = listed.into_iter();
            let usable = usable.filter(|(file, member)| member.problem.is_none() && wanted(file));
            members.extend(usable.map(|(file, member)| (container, file, member)));
            if members.len() > MAX_MEMBERS_PER_CALL {
                return Err(FileError::Unusable(format!(
                    "this conversation's archives together are over the limit of {MAX_MEMBERS_PER_CALL} files for one call; read_file still reads any of them"
                )));
            }
        }
        for (container, file, member) in members {
            sources.push(documents.extract_member(container, file, member).await?);
        }
        Ok(sources)
    }

    /// `None` unless the name begins with that of a container.
    pub(super) async fn find_member(&self, name: &str) -> Result<Option<Source>, FileError> {
        let wanted = name.trim().replace('\\', "/").to_lowercase();
        let Some((outer, _)) = wanted.split_once('/') else {
            return Ok(None);
        };
        let mut files = self.list().await?.into_iter();
        let Some(file) = files.find(|f| is_container(f) && f.name.to_lowercase() == outer) else {
            return Ok(None);
        };
        let (documents, container) = (&self.shared.documents, self.source(file).await?);
        let mut members = documents.members(&container).await?.into_iter();
        let Some((file, member)) = members.find(|(file, _)| file.name.to_lowercase() == wanted)
        else {
            let outer = &container.file.name;
            let problem =
                format!("{outer:?} holds no file of that name; read_file lists its files");
            return Err(FileError::Unusable(problem));
        };
        Ok(Some(
            documents.extract_member(&container, file, member).await?,
        ))
    }

    /// Stores a member as an unlisted file, for a tool that needs its bytes or a link to it.
    pub(super) async fn store_member(&self, member: Source) -> Result<FileHandle, FileError> {
        let mut name = safe_name(&member.file.name);
        // A delivery holds one file of each name, so an ambiguous name keeps its whole path.
        if self.count_files_named(&name).await? > 1 {
            name = member.file.name.replace('/', "_");
        }
        // The first half of a copy's id stands for the member, so that the copy is found again. The
        // second is random, so that two calls at once write two blobs.
        let (high, low) = member.file.blob.as_u64_pair();
        let (name, mark) = (safe_name(&name), high ^ low);
        let is_copy = |file: &FileHandle| file.blob.as_u64_pair().0 == mark && file.name == name;
        let stored = self.shared.store.files(self.conversation).await?;
        if let Some(copy) = stored.into_iter().map(|file| file.handle).find(is_copy) {
            return Ok(copy);
        }
        let blob = Uuid::from_u64_pair(mark, Uuid::new_v4().as_u64_pair().1);
        let bytes = of_file(&member.path).await?;
        let mut copy = self.stage_as(blob, &name, None, bytes).await?;
        copy.listed = false;
        self.add_one(copy, Origin::Tool).await
    }

    async fn count_files_named(&self, name: &str) -> Result<usize, FileError> {
        let mut count = 0;
        for file in self.list().await? {
            count += usize::from(file.name == name);
            if is_container(&file) {
                let container = self.source(file).await?;
                let members = self.shared.documents.members(&container).await;
                let members = members.unwrap_or_default().into_iter();
                count += members.filter(|(f, _)| safe_name(&f.name) == name).count();
            }
        }
        Ok(count)
    }
}
