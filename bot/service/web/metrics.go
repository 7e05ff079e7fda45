package web

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"kvet/bot/service"
	"kvet/bot/service/store"
	"kvet/bot/service/view"
)

// metrics reads everything from the store, so that the work of other machines counts and a restart loses nothing.
type metrics struct {
	service *service.Service
}

var (
	queueDepth  = prometheus.NewDesc("kvet_queue_depth", "Reviews that wait for a worker or are running.", nil, nil)
	reviewCount = prometheus.NewDesc("kvet_reviews", "Reviews by state.", []string{"state"}, nil)
	reviewTime  = prometheus.NewDesc("kvet_review_seconds", "How long reviews took.", nil, nil)
	sourceLag   = prometheus.NewDesc("kvet_source_lag_seconds", "Time since a source was last read to its end.", []string{"source"}, nil)
	mailSent    = prometheus.NewDesc("kvet_mail_sent_total", "Mails that a server has accepted.", nil, nil)
	outboxCount = prometheus.NewDesc("kvet_outbox", "Mails by state.", []string{"state"}, nil)
	backlogSize = prometheus.NewDesc("kvet_backlog_files", "Files that the scans of a watched tree have left unchecked.", []string{"tree"}, nil)
)

func (metrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{queueDepth, reviewCount, reviewTime, sourceLag, mailSent, outboxCount, backlogSize} {
		out <- d
	}
}

func (m metrics) Collect(out chan<- prometheus.Metric) {
	var all []prometheus.Metric
	err := m.service.Store().Read(context.Background(), func(tx *store.Tx) { all = m.read(m.service.View(tx)) })
	if err != nil {
		out <- prometheus.NewInvalidMetric(queueDepth, err)
		return
	}
	for _, metric := range all {
		out <- metric
	}
}

func (m metrics) read(v view.View) []prometheus.Metric {
	tx := v.Tx
	var all []prometheus.Metric
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		all = append(all, prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...))
	}
	gauge(queueDepth, float64(tx.Reviews().Count(store.Ready)+tx.Reviews().Count(store.Queued)))
	for _, state := range store.States {
		gauge(reviewCount, float64(v.Total(view.ReviewsIn(state))), string(state))
	}
	gauge(reviewCount, float64(v.Total(view.ReviewsIn(view.Withheld))), string(view.Withheld))
	for _, state := range store.MailStates {
		gauge(outboxCount, float64(v.Total(view.MailsIn(state))), string(state))
	}
	for _, c := range tx.Cursors().All() {
		gauge(sourceLag, m.service.Now().Sub(c.Polled).Seconds(), c.Source)
	}
	for _, w := range m.service.WatchedTrees(tx) {
		gauge(backlogSize, float64(w.Backlog), w.Name)
	}
	sent := prometheus.MustNewConstMetric(mailSent, prometheus.CounterValue, float64(v.Total(view.MailsIn(store.Sent))))
	return append(all, sent, reviewTimes(v))
}

func reviewTimes(v view.View) prometheus.Metric {
	buckets := map[float64]uint64{}
	for _, limit := range view.TimeLimits {
		buckets[limit] = uint64(v.Total(view.DoneWithin(limit)))
	}
	seconds := float64(v.Total(view.Milliseconds)) / 1000
	return prometheus.MustNewConstHistogram(reviewTime, uint64(v.Total(view.Timed)), seconds, buckets)
}
