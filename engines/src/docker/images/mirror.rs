//! A repository that stands in for Maven Central, where a firm allows only its own.

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use shakedown_systems::description::MAVEN_CENTRAL;

const VARIABLE: &str = "SHAKEDOWN_MAVEN_MIRROR";

pub(super) struct Mirror(String);

impl Mirror {
    /// CI systems give an empty text for a variable that is not set.
    pub(super) fn from_environment() -> Result<Option<Self>> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        let text = text.to_string_lossy();
        let mirror = (!text.trim().is_empty()).then(|| Self::parse(&text)).transpose();
        mirror.with_context(|| format!("cannot use {VARIABLE}"))
    }

    fn parse(text: &str) -> Result<Self> {
        let url = Url::parse(text)?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must start with http:// or https://");
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "it has credentials, which would stay in the engine's build cache"
        );
        ensure!(url.query().or(url.fragment()).is_none(), "it must have no `?` or `#`");
        Ok(Self(url.as_str().trim_end_matches('/').into()))
    }

    /// Where to get a file, if it is one of Maven Central's.
    pub(super) fn redirect(&self, url: &str) -> Option<String> {
        Some(format!("{}{}", self.0, url.strip_prefix(MAVEN_CENTRAL)?))
    }

    /// Maven's `settings.xml`. Of what XML reserves, a parsed URL can only have `&`.
    pub(super) fn settings(&self) -> String {
        let url = self.0.replace('&', "&amp;");
        format!(
            "<settings><mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror></mirrors></settings>"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_maven_central_s_files_come_from_the_mirror_however_it_is_typed() {
        for text in ["https://nexus.test/maven", " HTTPS://nexus.test/maven/\n"] {
            let mirror = Mirror::parse(text).unwrap();
            let jar = mirror.redirect(&format!("{MAVEN_CENTRAL}/a/b.jar"));
            assert_eq!(jar.unwrap(), "https://nexus.test/maven/a/b.jar");
            assert_eq!(mirror.redirect("https://other.test/b.jar"), None);
        }
    }

    #[test]
    fn a_mirror_s_address_stays_text_and_holds_no_secret() {
        let settings = Mirror::parse("http://m.test/a&b<c>").unwrap().settings();
        assert!(settings.contains("<url>http://m.test/a&amp;b%3Cc%3E</url>"), "{settings}");
        for text in ["m.test/maven", "m.test:8081", "http://me:hush@m.test", "http://m.test?t=hush"]
        {
            assert!(
                Mirror::parse(text).is_err_and(|it| !it.to_string().contains("hush")),
                "{text}"
            );
        }
    }
}
