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

func (d *deployment) listsOnceALease(t *testing.T) {
	for _, size := range []int{8, 3} {
		d.scale(t, size)
		d.awaitCluster(t, size)
		d.requireUsualRate(t)
	}
}

// requireUsualRate counts the lists of all pods for a while, and expects about one for each lease.
func (d *deployment) requireUsualRate(t *testing.T) {
	t.Helper()
	const leases = 5
	began := time.Now()
	time.Sleep(leases * lease)
	lists := len(d.requestsSince(t, began))
	t.Logf("%d pods made %d lists in %d leases", len(d.running()), lists, leases)
	require.InDelta(t, leases, lists, 2)
}

// requireAtMostTwoListsASecond counts the lists of all pods for a while.
func (d *deployment) requireAtMostTwoListsASecond(t *testing.T) {
	t.Helper()
	began := time.Now()
	time.Sleep(2 * lease)
	lists, took := len(d.requestsSince(t, began)), time.Since(began).Seconds()
	t.Logf("%d pods made %d lists in %.0f s", len(d.running()), lists, took)
	require.Positive(t, lists)
	require.LessOrEqual(t, lists, int(2*took)+1) // A list may fall on each end of the time.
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
func (p *controlPlane) throttle(t *testing.T) (undo func()) {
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

func (d *deployment) obeysRetryAfter(t *testing.T) {
	members := d.running()
	h := d.hold(t, members[0])
	undo := d.throttle(t)
	began := time.Now()
	d.awaitAnswer(t, began, http.StatusTooManyRequests)
	d.scale(t, 4) // A node that is not yet listed asks most often.
	eventually(t, func(t *assert.CollectT) { require.Len(t, d.running(), 4) })
	newcomer := d.runningExcept(members...)[0]
	newcomer.awaitReason(t, "429 Too Many Requests")
	time.Sleep(4 * lease)
	d.awaitCluster(t, 3, newcomer)

	requests, refused := d.requestsSince(t, began), map[string]time.Time{}
	for _, r := range requests {
		require.GreaterOrEqual(t, r.At.Sub(refused[r.pod()]), time.Second, "%s asks again within the shortest Retry-After", r.pod())
		if r.ResponseStatus.Code == http.StatusTooManyRequests {
			refused[r.pod()] = r.At
		}
	}
	require.Contains(t, refused, newcomer.name)
	t.Logf("4 pods made %d requests in %.0f s", len(requests), time.Since(began).Seconds())

	undo()
	d.awaitCluster(t, 4)
	require.True(t, h.isHeld())
	d.scale(t, 3)
	d.awaitCluster(t, 3)
}

func (d *deployment) outlivesItsRole(t *testing.T) {
	h := d.hold(t, d.running()[0])
	began := time.Now()
	d.run(t, "kubectl delete rolebinding billing")
	d.awaitAnswer(t, began, http.StatusForbidden)
	time.Sleep(3 * lease)
	d.awaitCluster(t, 3)
	require.True(t, h.isHeld())
	t.Logf("3 pods made %d requests in %.0f s", len(d.requestsSince(t, began)), time.Since(began).Seconds())
	d.run(t, "kubectl create rolebinding billing --role=billing --serviceaccount=shop:billing")
}

// awaitAnswer waits until the API server has given some pod an answer with that code.
func (d *deployment) awaitAnswer(t *testing.T, since time.Time, code int) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		var codes []int
		for _, r := range d.requestsSince(t, since) {
			codes = append(codes, r.ResponseStatus.Code)
		}
		require.Contains(t, codes, code)
	})
}
