//! `GET /metrics`. Every figure is read from the store, so it survives a restart and costs a request nothing.

use std::fmt;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::api::{Authenticated, Problem};
use crate::kernel::{self, ChannelStatus, Kernel};
use crate::store::upkeep::Outbox;
use crate::tally::{self, BOUNDS, Totals};
use crate::time::Time;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Figures {
    now: Time,
    requests: i64,
    pending: i64,
    oldest_pending: Option<Time>,
    totals: Totals,
    channels: Vec<ChannelFigures>,
}

#[derive(Debug)]
struct ChannelFigures {
    name: String,
    healthy: bool,
    backlog: i64,
    outbox: Outbox,
    failures: i64,
    last_poll: Option<Time>,
}

pub(super) async fn serve(
    State(kernel): State<Kernel>,
    Authenticated(operator): Authenticated,
) -> Result<impl IntoResponse, Problem> {
    operator.require_operator()?;
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Figures::read(&kernel).await?));
    prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

impl Figures {
    async fn read(kernel: &Kernel) -> kernel::Result<Self> {
        let (statuses, now) = (kernel.channel_statuses().await?, kernel.clock().now());
        let read = kernel.read(move |db| {
            let (failures, mut channels) = (db.failures()?, Vec::new());
            for ChannelStatus { name, healthy, backlog, .. } in statuses {
                let failures = failures.iter().find(|(channel, _)| *channel == name).map_or(0, |(_, count)| *count);
                let (outbox, last_poll) = (db.outbox(&name)?, db.last_poll(&name)?);
                channels.push(ChannelFigures { name, healthy, backlog, outbox, failures, last_poll });
            }
            let (pending, oldest_pending) = db.open_requests()?;
            let requests = db.last_request()?.map_or(0, |(number, ..)| number);
            Ok(Self { now, requests, pending, oldest_pending, totals: tally::totals(db)?, channels })
        });
        read.await
    }

    fn age(&self, time: Option<Time>) -> f64 {
        time.map_or(0.0, |time| self.now.since(time).as_secs_f64())
    }

    fn encode_requests(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let made = ConstCounter::new(self.requests.unsigned_abs());
        made.encode(out.encode_descriptor("signoff_requests", "Requests made.", None, MetricType::Counter)?)?;
        for (name, help, value) in [
            ("signoff_pending_requests", "Requests that are open.", self.pending as f64),
            ("signoff_oldest_pending_seconds", "Age of the oldest open request.", self.age(self.oldest_pending)),
        ] {
            ConstGauge::new(value).encode(out.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
        }

        let outcomes = self.totals.outcomes.iter().flat_map(|(status, reasons)| {
            let labels = |reason: &String| vec![("status", status.clone()), ("reason", reason.clone())];
            reasons.iter().map(move |(reason, count)| (labels(reason), ConstCounter::new(*count)))
        });
        family(out, "signoff_outcomes", "Requests closed, by how they ended.", outcomes)?;

        let Totals { waits, waited_secs, .. } = self.totals;
        let buckets: Vec<_> = BOUNDS.into_iter().zip(waits).collect();
        out.encode_descriptor("signoff_decision_seconds", "Time until people decided.", None, MetricType::Histogram)?
            .encode_histogram::<NoLabelSet>(waited_secs, waits.iter().sum(), &buckets, None)
    }

    fn encode_channels(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let labels = |channel: &ChannelFigures| vec![("channel", channel.name.clone())];
        let mut gauge = |name, help, value: &dyn Fn(&ChannelFigures) -> Option<f64>| {
            let samples = self.channels.iter().filter_map(|own| Some((labels(own), ConstGauge::new(value(own)?))));
            family(out, name, help, samples)
        };
        gauge("signoff_channel_up", "1 if the channel is healthy.", &|own| Some(own.healthy.into()))?;
        gauge("signoff_poll_age_seconds", "Time since a bot was last read.", &|own| {
            own.last_poll.map(|at| self.age(Some(at)))
        })?;
        gauge("signoff_delivery_backlog", "Sends and edits that wait.", &|own| Some(own.backlog as f64))?;
        gauge("signoff_delivery_retrying", "Sends and edits that wait after a failed attempt.", &|own| {
            Some(own.outbox.retrying as f64)
        })?;
        gauge("signoff_delivery_lag_seconds", "How far the channel is behind its requests.", &|own| {
            Some(self.age(own.outbox.behind_since))
        })?;
        gauge("signoff_delivery_failed", "Cards and webhook events that were given up.", &|own| {
            Some(own.failures as f64)
        })
    }
}

impl Collector for Figures {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        self.encode_requests(&mut out)?;
        self.encode_channels(&mut out)
    }
}

fn family(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    samples: impl Iterator<Item = (Labels, impl EncodeMetric)>,
) -> fmt::Result {
    let mut samples = samples.peekable();
    let Some((_, first)) = samples.peek() else { return Ok(()) };
    let mut family = out.encode_descriptor(name, help, None, first.metric_type())?;
    samples.try_for_each(|(labels, sample)| sample.encode(family.encode_family(&labels)?))
}
