package main

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"
	"github.com/jonboulle/clockwork"

	"github.com/peerlock/peerlock/mutex"
)

// A scheduler is a gocron.Scheduler that runs each tick of a job on one replica. To use it, copy this file and locker.go.
//
// Every replica must add the job with the same name, schedule and time zone. NewJob refuses a job whose ticks would
// differ between the replicas. Run such a job under the elector in elector.go.
//
// A gocron.Locker alone cannot do this, because gocron tells it only the name of the job, and not the tick.
type scheduler struct {
	gocron.Scheduler
	node     *mutex.Node
	clock    clockwork.Clock
	maxDelay time.Duration

	adding sync.Mutex // adding is held while a job is added and checked. No job starts a run meanwhile.
}

// newScheduler returns a scheduler that has not been started. The clock is usually clockwork.NewRealClock().
//
// A replica skips a tick that has waited in gocron's queue for longer than maxDelay. The clocks of the replicas must
// differ by less than maxDelay. The cluster remembers each tick for twice as long, in one window of [mutex.Node.Once].
// Ten minutes suit most programs.
func newScheduler(node *mutex.Node, clock clockwork.Clock, maxDelay time.Duration, options ...gocron.SchedulerOption) (gocron.Scheduler, error) {
	if maxDelay < time.Second || maxDelay > longestDelay {
		return nil, fmt.Errorf("maxDelay is %v: give one from a second to 30 days", maxDelay)
	}
	inner, err := gocron.NewScheduler(append([]gocron.SchedulerOption{gocron.WithClock(clock)}, options...)...)
	if err != nil {
		return nil, err
	}
	return &scheduler{Scheduler: inner, node: node, clock: clock, maxDelay: maxDelay}, nil
}

// These limits keep the window of a tick below a year, and the name of its lock below 1,024 bytes.
const (
	longestDelay  = 30 * 24 * time.Hour
	longestPeriod = 300 * 24 * time.Hour
	longestName   = 900
)

// unnamed replaces gocron's default name for a job, which is the name of its function.
const unnamed = "(unnamed)"

// NewJob adds a job, which must have a name from gocron.WithName.
func (s *scheduler) NewJob(definition gocron.JobDefinition, task gocron.Task, options ...gocron.JobOption) (gocron.Job, error) {
	return s.Update(uuid.Nil, definition, task, options...)
}

// Update replaces a job, or adds one if id is uuid.Nil. If it refuses the new job, the old one is removed too.
func (s *scheduler) Update(id uuid.UUID, definition gocron.JobDefinition, task gocron.Task, options ...gocron.JobOption) (gocron.Job, error) {
	s.adding.Lock()
	defer s.adding.Unlock()
	// The job gets the locker whatever its options say, so that it cannot run before it has been checked.
	l, given := &locker{scheduler: s}, map[string]bool{}
	options = append([]gocron.JobOption{gocron.WithName(unnamed)}, options...)
	options = append(options, recordOptions(given), gocron.WithDistributedJobLocker(l), gocron.WithDisabledDistributedJobLocker(false))
	added, err := s.Scheduler.Update(id, definition, task, options...)
	if added == nil {
		return nil, err
	}
	l.job = added
	if err := errors.Join(s.checkName(added), checkSchedule(added.Schedule()), checkOptions(added.Schedule(), given)); err != nil {
		_ = s.RemoveJob(added.ID()) // RemoveJob fails only if the job is gone already.
		return nil, fmt.Errorf("job %q: %w", added.Name(), err)
	}
	return scheduledJob{added}, nil
}

// Jobs returns all jobs.
func (s *scheduler) Jobs() []gocron.Job {
	jobs := s.Scheduler.Jobs()
	for i, job := range jobs {
		jobs[i] = scheduledJob{job}
	}
	return jobs
}

// A scheduledJob is a job that runs only at its ticks.
type scheduledJob struct{ gocron.Job }

// RunNow always fails. The locker could not tell such a run from one that has waited in gocron's queue.
func (scheduledJob) RunNow() error {
	return errors.New("RunNow belongs to no tick: call the job's function yourself")
}

func (s *scheduler) checkName(job gocron.Job) error {
	if job.Name() == unnamed {
		return errors.New("the replicas know a job by its name: give it one with gocron.WithName")
	}
	if len(job.Name()) > longestName {
		return fmt.Errorf("the name is too long: shorten it to %d bytes", longestName)
	}
	for _, other := range s.Scheduler.Jobs() {
		if other.Name() == job.Name() && other.ID() != job.ID() {
			return errors.New("another job has this name: give each job its own")
		}
	}
	return nil
}

// checkSchedule refuses each kind of job whose ticks the replicas cannot agree on.
func checkSchedule(schedule gocron.JobSchedule) error {
	switch s := schedule.(type) {
	case gocron.CronJobSchedule:
		if strings.Contains(s.Crontab, "@every") {
			return errors.New("a CronJob with @every counts from each replica's start: use a DurationJob")
		}
	case gocron.DurationJobSchedule:
		if s.Duration > longestPeriod {
			return errors.New("a DurationJob may have a period of 300 days at most: use a CronJob")
		}
	case gocron.DurationRandomJobSchedule:
		return errors.New("a DurationRandomJob has different ticks on each replica: use a DurationJob, or the elector")
	case gocron.DailyJobSchedule:
		return checkInterval("DailyJob", s.Interval)
	case gocron.WeeklyJobSchedule:
		return checkInterval("WeeklyJob", s.Interval)
	case gocron.MonthlyJobSchedule:
		return checkInterval("MonthlyJob", s.Interval)
	case gocron.OneTimeJobSchedule:
		if len(s.StartAt) == 0 {
			return errors.New("a OneTimeJob with OneTimeJobStartImmediately runs at each replica's start: give it a time, or use the elector")
		}
	default:
		return fmt.Errorf("this adapter does not know the schedule %T: use the elector", schedule)
	}
	return nil
}

func checkInterval(kind string, interval uint) error {
	if interval > 1 {
		return fmt.Errorf("a %s with an interval of %d counts from each replica's start: use an interval of 1, a CronJob, or the elector", kind, interval)
	}
	return nil
}

// refusedOptions lists the options of a job that would have a wrong effect on several replicas.
var refusedOptions = []struct {
	field         string // field is the field of gocron's job that the option sets.
	okForDuration bool   // okForDuration says that a DurationJob may have the option.
	reason        string
}{
	{"startImmediately", true, "WithStartImmediately adds a different tick on each replica: use a DurationJob, or the elector"},
	{"startAtGrace", true, "WithStartAtGrace adds a different tick on each replica: use a DurationJob, or the elector"},
	{"limitRunsTo", false, "WithLimitedRuns counts the runs of each replica apart: use WithStopAt, or a OneTimeJob"},
	{"intervalFromCompletion", false, "WithIntervalFromCompletion sees only the runs of its own replica: use the elector"},
	{"disabledLocker", false, "WithDisabledDistributedJobLocker runs the job on every replica: add it to a plain gocron scheduler"},
}

func checkOptions(schedule gocron.JobSchedule, given map[string]bool) error {
	_, isDuration := schedule.(gocron.DurationJobSchedule)
	for _, option := range refusedOptions {
		if allowed := isDuration && option.okForDuration; given[option.field] && !allowed {
			return errors.New(option.reason)
		}
	}
	return nil
}

// recordOptions returns an option that records which of the refusedOptions were applied before it, including global
// ones. It uses reflection, because gocron has no call that reports the options of a job.
func recordOptions(given map[string]bool) gocron.JobOption {
	return reflect.MakeFunc(reflect.TypeFor[gocron.JobOption](), func(args []reflect.Value) []reflect.Value {
		var err error
		for _, option := range refusedOptions {
			if field := args[0].Elem().FieldByName(option.field); field.IsValid() {
				given[option.field] = !field.IsZero()
			} else {
				err = fmt.Errorf("this version of gocron has no field %s in a job: update refusedOptions", option.field)
			}
		}
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}).Interface().(gocron.JobOption)
}
