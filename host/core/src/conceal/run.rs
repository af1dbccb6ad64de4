//! Applies concealment to the application's text in receipts and runs.

use super::{Concealer, MARK, Quotable, default_of};
use crate::card::Receipt;
use crate::run::{Page, Stage};
use crate::text::Untrusted;

impl Receipt {
    #[doc(hidden)]
    pub fn words_mut(&mut self) -> Option<&mut Untrusted> {
        match self {
            Self::Refused { message } | Self::Unknown { message } => Some(message),
            Self::Accepted { .. } | Self::NotSent { .. } => None,
        }
    }
}

impl Stage {
    /// Whether it has application text that differs from `earlier`.
    #[doc(hidden)]
    pub fn has_new_words(&self, earlier: Option<&Self>) -> bool {
        match (self, earlier) {
            (Self::Working(None) | Self::Finished(None) | Self::Job(_), _) => false,
            // A list is read afresh each time, and has a whitelist of its own.
            (Self::Halted(new), Some(Self::Halted(old))) => {
                (&new.screen, &new.values, &new.lines) != (&old.screen, &old.values, &old.lines)
            }
            _ => Some(self) != earlier,
        }
    }
}

impl Concealer<'_> {
    /// Conceals hidden values in all application text in `stage`.
    pub fn conceal_stage(&self, stage: &mut Stage, quotable: &Quotable) {
        match stage {
            Stage::Halted(page) | Stage::Finished(Some(page)) => self.conceal_page(page, quotable),
            Stage::Working(Some(words)) | Stage::Stopped(words) => *words = self.conceal(words),
            Stage::Working(None) | Stage::Finished(None) | Stage::Job(_) => {}
        }
    }

    fn conceal_page(&self, page: &mut Page, Quotable { fixed, .. }: &Quotable) {
        let Page { screen, values, lines, .. } = page;
        let label = &mut screen.label;
        if !fixed.contains(label.raw()) {
            *label = if self.lacks_a_record { MARK.into() } else { self.conceal(label) };
        }
        let help = screen.inputs.iter_mut().flat_map(|input| &mut input.help);
        let texts = screen.text.iter_mut().chain(help).filter(|it| !fixed.contains(it.raw()));
        for words in texts.chain(lines.iter_mut().map(|line| &mut line.message)) {
            *words = self.conceal(words);
        }
        // A value that comes from a field is filtered by the whitelist instead.
        for value in values.iter_mut().filter(|value| value.field.is_none()) {
            self.conceal_all(&mut value.value);
        }
        for input in screen.inputs.iter_mut().filter(|input| input.sets.is_none()) {
            if default_of(input).is_none_or(|default| fixed.contains(&default)) {
                continue;
            }
            let mut concealed = input.default.clone();
            concealed.iter_mut().for_each(|default| self.conceal_all(default));
            // Require the input: `[hidden]` must not be sent, nor a default applied unseen.
            if concealed != input.default {
                (input.default, input.required) = (None, true);
            }
        }
    }
}
