package kube

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *fleet) listsOnceALease(t *testing.T) {
	for _, size := range []int{8, 3} {
		f.scale(t, size)
		f.settles(t, size)
		f.requireUsualRate(t)
	}
}

// requireUsualRate counts the lists of all pods for a while, and expects about one for each lease.
func (f *fleet) requireUsualRate(t *testing.T) {
	t.Helper()
	const leases = 5
	began := time.Now()
	time.Sleep(leases * lease)
	lists := len(f.requestsSince(t, began))
	t.Logf("%d pods made %d lists in %d leases", len(f.living()), lists, leases)
	require.InDelta(t, leases, lists, 2)
}

// oneAtATime has priority and fairness serve the pods and the user "slow" one request at a time, with no queue.
const oneAtATime = `echo '
	{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "PriorityLevelConfiguration", "metadata": {"name": "narrow"},
	"spec": {"type": "Limited", "limited": {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}}}
	{"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": {"name": "narrow"},
	"spec": {"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "narrow"}, "rules": [{
		"subjects": [{"kind": "Group", "group": {"name": "system:serviceaccounts:shop"}}, {"kind": "User", "user": {"name": "slow"}}],
		"resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}]}]}}' |
	kubectl create -f -`

// throttle has the API server answer the pods with 429 until it is undone, or for the minute that a request may take.
// It fills their priority level with a request whose body is slow to come.
func (p *plane) throttle(t *testing.T) (undo func()) {
	p.run(t, oneAtATime)
	ctx, cancel := context.WithCancel(t.Context())
	client := &http.Client{Transport: p.client.Transport}
	post := func(body io.Reader) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost,
			"https://127.0.0.1:"+p.port+"/apis/authentication.k8s.io/v1/selfsubjectreviews", body)
		request.Header = http.Header{"Authorization": {"Bearer " + p.slowToken()}, "Content-Type": {"application/json"}}
		response, err := client.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	eventually(t, func(t *assert.CollectT) { // The new level takes a moment to come into force.
		body, sender := io.Pipe()
		context.AfterFunc(ctx, func() { _ = sender.Close() })
		go post(body)
		time.Sleep(time.Second)
		require.Equal(t, http.StatusTooManyRequests, post(http.NoBody))
	})
	return func() {
		cancel()
		p.run(t, "kubectl delete flowschema/narrow prioritylevelconfiguration/narrow")
	}
}

func (f *fleet) obeysRetryAfter(t *testing.T) {
	members := f.living()
	h := f.hold(t, members[0])
	undo := f.throttle(t)
	began := time.Now()
	f.awaitAnswer(t, began, http.StatusTooManyRequests)
	f.scale(t, 4) // A node that is not yet listed asks most often.
	eventually(t, func(t *assert.CollectT) { require.Len(t, f.living(), 4) })
	newcomer := f.livingBut(members...)[0]
	newcomer.says(t, "429 Too Many Requests")
	time.Sleep(4 * lease)
	f.settles(t, 3, newcomer)

	requests, refused := f.requestsSince(t, began), map[string]time.Time{}
	for _, r := range requests {
		require.GreaterOrEqual(t, r.At.Sub(refused[r.pod()]), time.Second, "%s asks again within the shortest Retry-After", r.pod())
		if r.ResponseStatus.Code == http.StatusTooManyRequests {
			refused[r.pod()] = r.At
		}
	}
	require.Contains(t, refused, newcomer.name)
	t.Logf("4 pods made %d requests in %.0f s", len(requests), time.Since(began).Seconds())

	undo()
	f.settles(t, 4)
	require.True(t, h.lasts())
	f.scale(t, 3)
	f.settles(t, 3)
}

func (f *fleet) outlivesItsRole(t *testing.T) {
	h := f.hold(t, f.living()[0])
	began := time.Now()
	f.run(t, "kubectl delete rolebinding billing")
	f.awaitAnswer(t, began, http.StatusForbidden)
	time.Sleep(3 * lease)
	f.settles(t, 3)
	require.True(t, h.lasts())
	t.Logf("3 pods made %d requests in %.0f s", len(f.requestsSince(t, began)), time.Since(began).Seconds())
	f.run(t, "kubectl create rolebinding billing --role=billing --serviceaccount=shop:billing")
}

// awaitAnswer waits until the API server has given some pod an answer with that code.
func (f *fleet) awaitAnswer(t *testing.T, since time.Time, code int) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		var codes []int
		for _, r := range f.requestsSince(t, since) {
			codes = append(codes, r.ResponseStatus.Code)
		}
		require.Contains(t, codes, code)
	})
}
