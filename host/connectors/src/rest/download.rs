//! Reads a file's content, if it is small and is text.

use countersign_core::refusal::Refusal;
use serde_json::Value;

use super::Session;
use super::rows::{Row, row_path};
use super::spec::{Download, EntitySpec};
use super::template::spelt;

impl Session<'_> {
    /// The text of the file that `row` describes. `None` if it is absent or not allowed.
    pub(super) async fn download(
        self,
        entity: &EntitySpec,
        download: &Download,
        row: &Row,
    ) -> Result<Option<String>, Refusal> {
        if !download.admits_listed(row) {
            return Ok(None);
        }
        let mut scope = self.scope().within(&entity.key, &row.parts);
        for name in download.route().variables() {
            if let Some(value) = row_path(name).and_then(|path| row.at(&path)) {
                scope.set(name, value.clone());
            }
        }
        let request = self.rest.request_beneath(&self.rest.web, download.route(), &scope)?;
        let max_bytes = |served: &str| download.admits_type(served).then_some(download.bytes);
        self.rest.client()?.file(request, &self.caller.credential, max_bytes).await
    }
}

impl Download {
    /// Whether the record's file name and size are allowed. A declared but missing one is not.
    fn admits_listed(&self, row: &Row) -> bool {
        let name_fits = |name: &Value| {
            let extension = name.as_str().and_then(|name| name.rsplit_once('.'));
            extension.is_some_and(|(_, it)| is_among(it, &self.extensions))
        };
        let size_fits = |size: &Value| {
            spelt(size).is_some_and(|size| size.parse().is_ok_and(|it: usize| it <= self.bytes))
        };
        self.name.as_ref().is_none_or(|path| row.at(path).is_some_and(name_fits))
            && self.size.as_ref().is_none_or(|path| row.at(path).is_some_and(size_fits))
    }

    fn admits_type(&self, served: &str) -> bool {
        is_among(served.split(';').next().unwrap_or_default().trim(), &self.types)
    }
}

fn is_among(text: &str, list: &[String]) -> bool {
    list.iter().any(|it| it.trim_start_matches('.').eq_ignore_ascii_case(text))
}
