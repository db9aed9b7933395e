//! Whom a run tells and what it tells them, to and from their messages.

use retake_core::event::Notice;
use retake_core::plan::{Notify, Occasion, PlanError, Target};

use crate::convert::{Malformed, enums};
use crate::plan::given;
use crate::time::{from_time, to_time};
use crate::v1;

enums!(Occasion: Person, Pause, End);

impl From<&Notify> for v1::Notify {
    fn from(notify: &Notify) -> Self {
        let (target, secret) = match &notify.target {
            Target::Command(command) => (v1::notify::Target::Command(command.clone()), None),
            Target::Webhook { url, secret } => {
                (v1::notify::Target::Webhook(url.into()), secret.clone())
            }
        };
        let on = notify.on.iter().map(|&occasion| v1::Occasion::from(occasion).into());
        Self { target: Some(target), secret: secret.unwrap_or_default(), on: on.collect() }
    }
}

impl TryFrom<v1::Notify> for Notify {
    type Error = PlanError;

    fn try_from(notify: v1::Notify) -> Result<Self, PlanError> {
        let target = match notify.target {
            Some(v1::notify::Target::Command(command)) => Target::Command(command),
            Some(v1::notify::Target::Webhook(url)) => Target::Webhook {
                url: url.try_into().map_err(|error: PlanError| error.under("webhook"))?,
                secret: given(notify.secret),
            },
            None => return Err(PlanError::new("give either a `command` or a `webhook`")),
        };
        let on = notify.on.into_iter().map(|number| {
            let occasion = v1::Occasion::try_from(number).unwrap_or_default().try_into();
            occasion.map_err(|_| PlanError::new("this is no occasion; remove it").under("on"))
        });
        Ok(Self { target, on: on.collect::<Result<_, _>>()? })
    }
}

impl From<&Notice> for v1::NoticeRaised {
    fn from(notice: &Notice) -> Self {
        Self {
            target: notice.target as u32,
            occasion: v1::Occasion::from(notice.occasion).into(),
            text: notice.text.clone(),
            pause_end_time: notice.pause_end.map(from_time),
        }
    }
}

impl TryFrom<v1::NoticeRaised> for Notice {
    type Error = Malformed;

    fn try_from(raised: v1::NoticeRaised) -> Result<Self, Malformed> {
        Ok(Self {
            target: raised.target as usize,
            occasion: raised.occasion().try_into()?,
            pause_end: raised.pause_end_time.map(to_time),
            text: raised.text,
        })
    }
}
