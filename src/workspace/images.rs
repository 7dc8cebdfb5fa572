//! Getting an image into a form that every provider takes.

use bytes::Bytes;

use super::{FileError, StagedFile, Workspace, whole};
use crate::documents::{Source, check_image_here};
use crate::domain::{FileHandle, ImageRef, ImageSource, Origin, byte_size};
use crate::fairness::Permit;

/// An image is held in memory while it is checked.
const MAX_IMAGE_BYTES: u64 = 64 << 20;

impl Workspace {
    /// A turned, shrunk or converted copy of an image that the model cannot take as it is, and
    /// whether the image has further pages.
    pub async fn stage_for_model(
        &self,
        original: &FileHandle,
        bytes: Bytes,
    ) -> Result<(StagedFile, bool), FileError> {
        let fitted = self.shared.documents.fit_image(bytes).await?;
        let (name, bytes) = (copy_name(original), whole(fitted.bytes));
        let mut copy = self.stage(&name, Some(fitted.mime_type), bytes).await?;
        copy.listed = false;
        Ok((copy, fitted.has_further_pages))
    }

    /// For an image that the model is about to be shown.
    pub fn cache_for_next_read(&self, file: &FileHandle, bytes: Bytes) {
        self.shared.blobs.cache_for_next_read(self.key(file), bytes);
    }

    /// Keep the permit for as long as the bytes.
    pub async fn read_image(
        &self,
        file: &FileHandle,
    ) -> Result<(Bytes, Option<Permit>), FileError> {
        if file.size > MAX_IMAGE_BYTES {
            let limit = byte_size(MAX_IMAGE_BYTES);
            let problem = format!("{:?} is over the limit of {limit} an image", file.name);
            return Err(FileError::TooLarge(problem));
        }
        let memory = self.shared.buffers.reserve(file.size).await;
        let memory = memory.map_err(std::io::Error::other)?;
        Ok((self.read(file).await?, memory))
    }

    /// Readies a file of the workspace for the model to look at.
    pub async fn image(&self, original: FileHandle) -> Result<ImageRef, FileError> {
        let mut for_model = self.find_copy(&copy_name(&original)).await?;
        if for_model.is_none() {
            let (bytes, _memory) = self.read_image(&original).await?;
            if !check_image_here(&bytes).await?.fit_for_model {
                let (copy, _) = self.stage_for_model(&original, bytes).await?;
                for_model = Some(self.add_one(copy, Origin::Tool).await?);
            }
        }
        let source = ImageSource::Stored {
            original,
            for_model,
        };
        Ok(ImageRef::new(source, None))
    }

    /// Readies a page of a PDF or TIFF for the model to look at, and counts the file's pages.
    pub async fn page_image(
        &self,
        source: &Source,
        page: u32,
    ) -> Result<(ImageRef, usize), FileError> {
        let (image, pages) = self.shared.documents.render_page(source, page).await?;
        let name = format!("page {page} of {}", copy_name(&source.file));
        let original = match self.find_copy(&name).await? {
            Some(copy) => copy,
            None => {
                let mut copy = self.stage_file(&name, &image).await?;
                copy.listed = false;
                self.add_one(copy, Origin::Tool).await?
            }
        };
        // The model gets this name when the image is no longer shown, and can ask for it again.
        let name = format!("page {page} of {}", source.file.name);
        let source = ImageSource::Stored {
            original: FileHandle { name, ..original },
            for_model: None,
        };
        Ok((ImageRef::new(source, None), pages))
    }

    async fn find_copy(&self, name: &str) -> Result<Option<FileHandle>, FileError> {
        let stored = self.shared.store.files(self.conversation).await?;
        let copies = stored.into_iter().filter(|file| !file.listed);
        Ok(copies
            .map(|file| file.handle)
            .find(|copy| copy.name == name))
    }
}

/// The name by which the model's copy of an image is found again. Nobody else sees it.
fn copy_name(original: &FileHandle) -> String {
    original.blob.to_string()
}
