package main

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/peerlock/peerlock/mutex"
	"github.com/peerlock/peerlock/mutex/mutextest"
)

// onCluster runs a test with three nodes in virtual time, once for each algorithm.
func onCluster(t *testing.T, test func(*testing.T, *mutextest.Cluster)) {
	for _, algorithm := range []mutex.Algorithm{mutex.RicartAgrawala, mutex.TokenRing} {
		t.Run(algorithm.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, mutextest.New(t, 3, func(c *mutex.Config) { c.Algorithm = algorithm }))
			})
		})
	}
}

// midnight is the start of a Monday, and of a month.
var midnight = time.Date(2024, time.April, 1, 0, 0, 0, 0, time.UTC)

// clockAt returns a clock that shows midnight plus d.
func clockAt(d time.Duration) *slowClock {
	return &slowClock{clockwork.NewRealClock(), time.Since(midnight.Add(d))}
}

// start returns a running scheduler whose maxDelay is a minute.
func start(t *testing.T, node *mutex.Node, clock clockwork.Clock, options ...gocron.SchedulerOption) gocron.Scheduler {
	s, err := newScheduler(node, clock, time.Minute, append(options, gocron.WithLocation(time.UTC))...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Shutdown()) })
	s.Start()
	return s
}

func add(t *testing.T, s gocron.Scheduler, name string, definition gocron.JobDefinition, f func(), options ...gocron.JobOption) gocron.Job {
	job, err := s.NewJob(definition, gocron.NewTask(f), append(options, gocron.WithName(name))...)
	require.NoError(t, err)
	return job
}

// A runLog records the seconds after midnight at which a job has started.
type runLog struct {
	clock   clockwork.Clock
	mu      sync.Mutex
	seconds []int
}

func (l *runLog) run() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seconds = append(l.seconds, int(l.clock.Now().Sub(midnight)/time.Second))
}

func (l *runLog) runs() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seconds
}

var (
	everyTenSeconds = gocron.CronJob("*/10 * * * * *", true)
	atTimes         = gocron.NewAtTimes(gocron.NewAtTime(0, 0, 20), gocron.NewAtTime(0, 0, 30))
)

func TestEachKindOfJobRunsOnceForEachTick(t *testing.T) {
	kinds := map[string]struct {
		definition gocron.JobDefinition
		options    []gocron.JobOption
		want       []int
	}{
		"cron":         {everyTenSeconds, nil, []int{10, 20, 30, 40, 50, 60, 70, 80, 90, 100}},
		"cron, minute": {gocron.CronJob("* * * * *", false), nil, []int{60}},
		"cron, stop":   {everyTenSeconds, []gocron.JobOption{gocron.WithStopAt(gocron.WithStopDateTime(midnight.Add(25 * time.Second)))}, []int{10, 20}},
		"duration":     {gocron.DurationJob(10 * time.Second), nil, []int{11, 21, 31, 41, 51, 61, 71, 81, 91, 101}},
		"duration, immediately": {
			gocron.DurationJob(50 * time.Second), []gocron.JobOption{gocron.WithStartAt(gocron.WithStartImmediately())}, []int{1, 51, 101},
		},
		"daily":    {gocron.DailyJob(1, atTimes), nil, []int{20, 30}},
		"weekly":   {gocron.WeeklyJob(1, gocron.NewWeekdays(time.Monday), atTimes), nil, []int{20, 30}},
		"monthly":  {gocron.MonthlyJob(1, gocron.NewDaysOfTheMonth(1), atTimes), nil, []int{20, 30}},
		"one time": {gocron.OneTimeJob(gocron.OneTimeJobStartDateTimes(midnight.Add(20*time.Second), midnight.Add(22*time.Second))), nil, []int{20, 22}},
	}
	modes := map[string][]gocron.SchedulerOption{
		"plain":     nil,
		"singleton": {gocron.WithGlobalJobOptions(gocron.WithSingletonMode(gocron.LimitModeReschedule))},
		"queue":     {gocron.WithLimitConcurrentJobs(1, gocron.LimitModeWait)},
	}
	onCluster(t, func(t *testing.T, cluster *mutextest.Cluster) {
		// The replicas start 3 s apart, and each clock is 2 s behind the one before.
		clocks, logs := []*slowClock{clockAt(time.Second), clockAt(-time.Second), clockAt(-3 * time.Second)}, map[string]*runLog{}
		for i, clock := range clocks {
			for mode, options := range modes {
				s := start(t, cluster.Node(i), clock, options...)
				for kind, job := range kinds {
					name := mode + "/" + kind
					if i == 0 {
						logs[name] = &runLog{clock: clock}
					}
					add(t, s, name, job.definition, logs[name].run, job.options...)
				}
			}
			time.Sleep(3 * time.Second)
		}
		time.Sleep(99 * time.Second)
		for name, log := range logs {
			_, kind, _ := strings.Cut(name, "/")
			assert.Equal(t, kinds[kind].want, log.runs(), name)
		}
	})
}

func TestADurationJobRunsOnceThoughTheReplicasAreMoreThanMaxDelayApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		log := &runLog{clock: clockAt(time.Second)}
		for i := range 2 {
			add(t, start(t, cluster.Node(i), log.clock), "job", gocron.DurationJob(200*time.Second), log.run, gocron.WithStartAt(gocron.WithStartImmediately()))
			time.Sleep(150 * time.Second)
		}
		require.Equal(t, []int{1, 201}, log.runs())
	})
}

// startBusy returns a scheduler whose only worker is busy for the given time.
func startBusy(t *testing.T, node *mutex.Node, clock clockwork.Clock, busy time.Duration) gocron.Scheduler {
	s := start(t, node, clock, gocron.WithLimitConcurrentJobs(1, gocron.LimitModeWait))
	add(t, s, uuid.NewString(), gocron.DurationJob(time.Hour), func() { time.Sleep(busy) }, gocron.WithStartAt(gocron.WithStartImmediately()))
	return s
}

func TestATickThatWaitedInTheQueueRunsOnce(t *testing.T) {
	cases := map[string]struct {
		definition gocron.JobDefinition
		busy       []time.Duration // busy says for how long the queue of each replica is blocked.
		want       []int
	}{
		"on one replica":           {everyTenSeconds, []time.Duration{0, 18}, []int{10, 20, 30, 40}},
		"for several ticks":        {everyTenSeconds, []time.Duration{0, 36}, []int{10, 20, 30, 40}},
		"on all replicas":          {everyTenSeconds, []time.Duration{14, 17}, []int{15, 20, 30, 40}},
		"until just before a tick": {everyTenSeconds, []time.Duration{18, 18}, []int{20, 30, 40}},
		"on all, for three ticks":  {everyTenSeconds, []time.Duration{34, 37}, []int{35, 40}},
		"of a DurationJob":         {gocron.DurationJob(10 * time.Second), []time.Duration{0, 28}, []int{11, 21, 31, 41}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := mutextest.New(t, 3)
				log := &runLog{clock: clockAt(time.Second)}
				for i, busy := range c.busy {
					add(t, startBusy(t, cluster.Node(i), log.clock, busy*time.Second), "job", c.definition, log.run)
				}
				time.Sleep(45 * time.Second)
				require.Equal(t, c.want, log.runs())
			})
		})
	}
}

func TestATickThatWaitedForLongerThanItsWindowIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		log, refused := &runLog{clock: clockAt(0)}, make(chan error, 2)
		for i, busy := range []time.Duration{0, 150 * time.Second} {
			add(t, startBusy(t, cluster.Node(i), log.clock, busy), "job", gocron.CronJob("10 0 0 * * *", true), log.run,
				gocron.WithEventListeners(gocron.AfterLockError(func(_ uuid.UUID, _ string, err error) { refused <- err })))
		}
		time.Sleep(160 * time.Second)
		require.Equal(t, []int{10}, log.runs())
		require.ErrorContains(t, <-refused, "is 2m20s late")
	})
}

func TestRunsOfAJobDoNotOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := mutextest.New(t, 3)
		log := &runLog{clock: clockAt(time.Second)}
		for i := range 3 {
			add(t, start(t, cluster.Node(i), log.clock), "job", everyTenSeconds, func() {
				log.run()
				time.Sleep(15 * time.Second)
			})
		}
		time.Sleep(67 * time.Second)
		require.Equal(t, []int{10, 30, 50}, log.runs())
	})
}

func TestATickRunsOnceThoughItsRunnerDies(t *testing.T) {
	onCluster(t, func(t *testing.T, cluster *mutextest.Cluster) {
		log := &runLog{clock: clockAt(time.Second)}
		add(t, start(t, cluster.Node(0), log.clock), "job", gocron.CronJob("10,40 * * * * *", true), log.run)
		add(t, start(t, cluster.Node(1), clockAt(-9*time.Second)), "job", gocron.CronJob("10,40 * * * * *", true), log.run)
		time.Sleep(10 * time.Second)
		cluster.Crash(0)
		time.Sleep(45 * time.Second)
		require.Equal(t, []int{10, 50}, log.runs())
	})
}

// A steppedClock is a clock that can be set back without its timers noticing.
type steppedClock struct {
	clockwork.Clock
	back atomic.Int64
}

func (c *steppedClock) Now() time.Time { return c.Clock.Now().Add(-time.Duration(c.back.Load())) }

func TestATickRunsThoughItsTimerFiresEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := mutextest.New(t, 1).Node(0)
		log := &runLog{clock: clockAt(time.Second)}
		clock := &steppedClock{Clock: log.clock}
		add(t, start(t, node, clock), "job", everyTenSeconds, log.run)
		clock.back.Store(int64(100 * time.Millisecond))
		time.Sleep(25 * time.Second)
		require.Equal(t, []int{10, 20}, log.runs())
	})
}

func TestAJobThatCannotRunOnceForEachTickIsRefusedByName(t *testing.T) {
	type options = []gocron.JobOption
	duration, immediately := gocron.DurationJob(time.Second), gocron.WithStartAt(gocron.WithStartImmediately())
	refused := map[string]struct {
		definition gocron.JobDefinition
		options    options
	}{
		"DurationRandomJob":                {gocron.DurationRandomJob(time.Second, 2*time.Second), nil},
		"@every":                           {gocron.CronJob("@every 1s", false), nil},
		"DailyJob with an interval of 2":   {gocron.DailyJob(2, atTimes), nil},
		"WeeklyJob with an interval of 2":  {gocron.WeeklyJob(2, gocron.NewWeekdays(time.Monday), atTimes), nil},
		"MonthlyJob with an interval of 3": {gocron.MonthlyJob(3, gocron.NewDaysOfTheMonth(1), atTimes), nil},
		"OneTimeJobStartImmediately":       {gocron.OneTimeJob(gocron.OneTimeJobStartImmediately()), nil},
		"300 days":                         {gocron.DurationJob(301 * 24 * time.Hour), options{immediately}},
		"WithStartImmediately":             {everyTenSeconds, options{immediately}},
		"WithStartAtGrace":                 {everyTenSeconds, options{gocron.WithStartAtGrace(time.Minute)}},
		"WithLimitedRuns":                  {duration, options{gocron.WithLimitedRuns(1), immediately}},
		"WithIntervalFromCompletion":       {duration, options{gocron.WithIntervalFromCompletion()}},
		"WithDisabledDistributedJobLocker": {duration, options{gocron.WithDisabledDistributedJobLocker(true), immediately}},
		"too long":                         {duration, options{gocron.WithName(strings.Repeat("x", longestName+1))}},
	}
	synctest.Test(t, func(t *testing.T) {
		node := mutextest.New(t, 1).Node(0)
		s := start(t, node, clockAt(0))
		task := gocron.NewTask(func() { t.Error("a refused job has run") })
		for says, job := range refused {
			_, err := s.NewJob(job.definition, task, append(options{gocron.WithName("job")}, job.options...)...)
			require.ErrorContains(t, err, says)
		}
		global := start(t, node, clockAt(0), gocron.WithGlobalJobOptions(gocron.WithLimitedRuns(1)))
		_, err := global.NewJob(duration, task, gocron.WithName("job"))
		require.ErrorContains(t, err, "WithLimitedRuns")
		time.Sleep(time.Minute)
		require.Empty(t, s.Jobs())

		_, err = newScheduler(node, clockAt(0), 600)
		require.ErrorContains(t, err, "maxDelay is 600ns")
	})
}

func TestEachJobNeedsANameOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := mutextest.New(t, 1).Node(0)
		log := &runLog{clock: clockAt(time.Second)}
		s := start(t, node, log.clock)
		_, err := s.NewJob(everyTenSeconds, gocron.NewTask(log.run))
		require.ErrorContains(t, err, "gocron.WithName")

		first := add(t, s, "first", everyTenSeconds, log.run)
		add(t, s, "second", everyTenSeconds, log.run)
		_, err = s.NewJob(everyTenSeconds, gocron.NewTask(log.run), gocron.WithName("first"))
		require.ErrorContains(t, err, "another job has this name")
		require.ErrorContains(t, first.RunNow(), "RunNow")
		require.ErrorContains(t, s.Jobs()[0].RunNow(), "RunNow")
		time.Sleep(10 * time.Second)
		require.Equal(t, []int{10, 10}, log.runs())

		_, err = s.Update(first.ID(), gocron.CronJob("15 * * * * *", true), gocron.NewTask(log.run), gocron.WithName("first"))
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		require.Equal(t, []int{10, 10, 15, 20}, log.runs())
	})
}
