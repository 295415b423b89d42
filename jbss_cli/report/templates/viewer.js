"use strict";
// The viewer. Its data comes from viewer.py: maps as deflated int8 levels, and their geometry.
(async () => {
  const data = JSON.parse(document.getElementById("viewer-data").textContent);
  const root = document.getElementById("viewer");
  const find = (name) => root.querySelector(`[data-role="${name}"]`);
  const [component, subject, threshold] = ["component", "subject", "threshold"].map(find);

  const inflate = (blob, format) =>
    new Response(blob.stream().pipeThrough(new DecompressionStream(format))).arrayBuffer();
  const unpack = async (text, Type = Uint8Array) =>
    new Type(await inflate(new Blob([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))]), "deflate"));
  const element = (tag, parent, properties = {}) =>
    parent.appendChild(Object.assign(document.createElement(tag), properties));
  const colours = await unpack(data.colours);
  const clamp = (value, high) => Math.min(Math.max(value, 0), high);

  // One component of one map set, as numbers. Levels were rounded toward zero.
  async function values(maps) {
    maps.decoded ??= await unpack(maps.levels, Int8Array);
    const length = maps.decoded.length / data.peaks.length;
    const own = maps.decoded.subarray(component.value * length, (+component.value + 1) * length);
    return Float32Array.from(own, (level) => (level + Math.sign(level) / 2) * maps.step);
  }

  function paint(canvas, valueAt, greyAt) {
    const context = canvas.getContext("2d");
    const image = context.createImageData(canvas.width, canvas.height);
    const low = +threshold.value;
    const high = Math.max(data.peaks[component.value], low + 1);
    for (let row = 0, at = 0; row < canvas.height; row++) {
      for (let column = 0; column < canvas.width; column++, at += 4) {
        const value = valueAt(column, row);
        const grey = greyAt(column, row);
        const size = Math.abs(value);
        const colour = 3 * (Math.round(clamp((size - low) / (high - low), 1) * 255) + 256 * (value < 0));
        for (let c = 0; c < 3; c++) image.data[at + c] = size >= low ? colours[colour + c] : grey;
        image.data[at + 3] = 255;
      }
    }
    context.putImageData(image, 0, 0);
    return context;
  }

  function panel(parent, width, height, [place, left, right]) {
    const frame = element("div", parent, { className: "slice" });
    frame.style.flex = `${width} 1 0`;
    const canvas = element("canvas", frame, { width, height });
    element("span", frame, { className: "left", textContent: left });
    element("span", frame, { className: "right", textContent: right });
    return { canvas, place: element("span", frame, { className: "place", textContent: place }) };
  }

  // Bilinear within a plane of a C-ordered volume. Coordinates are in its own voxels.
  function plane(volume, shape, axis, index) {
    const strides = [shape[1] * shape[2], shape[2], 1];
    const [a, b] = [0, 1, 2].filter((each) => each !== axis);
    const start = clamp(Math.round(index), shape[axis] - 1) * strides[axis];
    return (u, v) => {
      u = clamp(u, shape[a] - 1);
      v = clamp(v, shape[b] - 1);
      const i = Math.floor(u), j = Math.floor(v), s = u - i, t = v - j;
      const at = start + i * strides[a] + j * strides[b];
      const right = s ? strides[a] : 0, up = t ? strides[b] : 0;
      return (1 - t) * ((1 - s) * volume[at] + s * volume[at + right])
        + t * ((1 - s) * volume[at + up] + s * volume[at + up + right]);
    };
  }

  async function volumePart(part) {
    const { shape, zooms, anatomyShape } = part;
    const [inside, anatomy] = await Promise.all([unpack(part.inside), unpack(part.anatomy)]);
    const cursor = shape.map((length) => length >> 1);
    const perMm = 260 / Math.max(...shape.map((length, a) => length * zooms[a]));
    const millimetres = (a) =>
      +part.affine[a].reduce((sum, each, i) => sum + each * (cursor[i] ?? 1), 0).toFixed(zooms[a] < 1 ? 1 : 0);
    const move = (a, to) => { cursor[a] = clamp(Math.round(to), shape[a] - 1); };
    const sliders = part.axes.length < 3 ? [] : part.axes.map((a) => {
      const label = element("label", find("controls"), { textContent: `${"xyz"[a]} ` });
      const slider = element("input", label, { type: "range", max: shape[a] - 1, name: "xyz"[a] });
      slider.oninput = () => { move(a, slider.value); draw(); };
      return slider;
    });

    function unmask(maps, own) {
      const step = maps.thinning;
      const coarse = shape.map((length) => Math.ceil(length / step));
      const volume = new Float32Array(coarse[0] * coarse[1] * coarse[2]);
      let at = 0, next = part.offset ?? 0;
      for (let x = 0; x < shape[0]; x += step)
        for (let y = 0; y < shape[1]; y += step)
          for (let z = 0; z < shape[2]; z += step, at++)
            if (inside[(x * shape[1] + y) * shape[2] + z]) volume[at] = own[next++];
      return { volume, coarse, step };
    }

    return {
      peak(maps, own) {
        const { volume, coarse, step } = unmask(maps, own);
        const around = [0, 1, -1, coarse[2], -coarse[2], coarse[1] * coarse[2], -coarse[1] * coarse[2]];
        let best = 0, most = 0;
        volume.forEach((value, at) => {
          const sum = value > 0 ? around.reduce((total, by) => total + (volume[at + by] || 0), 0) : 0;
          if (sum > most) [best, most] = [at, sum];
        });
        const place = [best / coarse[2] / coarse[1], (best / coarse[2]) % coarse[1], best % coarse[2]];
        if (most) place.forEach((index, a) => move(a, Math.floor(index) * step));
      },
      // A subject's own file, which jbss wrote as float32 on the result's grid.
      async open(file) {
        const buffer = await inflate(file, "gzip");
        const { origin, strides, size } = part.stored;
        const stored = new Float32Array(buffer, new DataView(buffer).getFloat32(108, true));
        if (stored.length !== size * data.peaks.length) throw new Error("it has another shape");
        const decoded = [];
        for (let n = 0; n < data.peaks.length; n++)
          for (let x = 0, at = 0; x < shape[0]; x++)
            for (let y = 0; y < shape[1]; y++)
              for (let z = 0; z < shape[2]; z++)
                if (inside[at++]) decoded.push(stored[n * size + origin + x * strides[0] + y * strides[1] + z * strides[2]]);
        return { decoded: Int16Array.from(decoded, (value) => value * 64), step: 1 / 64, thinning: 1 };
      },
      mount(strip) {
        const panels = part.axes.map((axis) => {
          const [a, b] = [0, 1, 2].filter((each) => each !== axis);
          const size = [a, b].map((each) => Math.max(1, Math.round(shape[each] * zooms[each] * perMm)));
          const made = panel(strip, ...size, ["", ...part.sides[axis]]);
          made.canvas.onpointerdown = made.canvas.onpointermove = (event) => {
            if (!event.buttons) return;
            const box = made.canvas.getBoundingClientRect();
            move(a, ((event.clientX - box.left) / box.width) * shape[a] - 0.5);
            move(b, ((box.bottom - event.clientY) / box.height) * shape[b] - 0.5);
            draw();
          };
          return { ...made, axis, a, b };
        });
        return (maps, own) => {
          const { volume, coarse, step } = unmask(maps, own);
          sliders.forEach((slider, a) => { slider.value = cursor[a]; });
          for (const { canvas, place, axis, a, b } of panels) {
            const across = (column) => (column + 0.5) / canvas.width;
            const up = (row) => 1 - (row + 0.5) / canvas.height;
            const map = plane(volume, coarse, axis, cursor[axis] / step);
            const level = ((cursor[axis] + 0.5) * anatomyShape[axis]) / shape[axis] - 0.5;
            const grey = plane(anatomy, anatomyShape, axis, level);
            const context = paint(
              canvas,
              (column, row) => map((across(column) * shape[a] - 0.5) / step, (up(row) * shape[b] - 0.5) / step),
              (column, row) => grey(across(column) * anatomyShape[a] - 0.5, up(row) * anatomyShape[b] - 0.5),
            );
            context.fillStyle = "#4f48";
            context.fillRect(((cursor[a] + 0.5) / shape[a]) * canvas.width, 0, 1, canvas.height);
            context.fillRect(0, (1 - (cursor[b] + 0.5) / shape[b]) * canvas.height, canvas.width, 1);
            place.textContent = `${"xyz"[axis]} = ${millimetres(axis)}`;
          }
          const here = plane(volume, coarse, 2, cursor[2] / step)(cursor[0] / step, cursor[1] / step);
          const size = Math.abs(here) < data.leastThreshold ? `within ±${data.leastThreshold}` : `about ${here.toFixed(1)}`;
          const detail = step > 1 ? `; drawn from one voxel in ${step} along each axis` : "";
          return `${size} SD at (${[0, 1, 2].map(millimetres).join(", ")}) mm${detail}`;
        };
      },
    };
  }

  async function surfacePart(part) {
    const views = await Promise.all(part.views.map(async (view) => (
      { ...view, samples: await unpack(view.samples, Int32Array), grey: await unpack(view.grey) }
    )));
    return {
      mount(strip) {
        const panels = views.map((view) => panel(strip, view.width, view.grey.length / view.width, view.labels));
        return (maps, own) => views.forEach(({ samples, grey, width }, index) => paint(
          panels[index].canvas,
          (column, row) => own[samples[row * width + column]] ?? 0,
          (column, row) => grey[row * width + column],
        ));
      },
    };
  }

  function profilePart(part) {
    threshold.parentElement.hidden = true;
    let chosen = 0;
    return {
      peak(maps, own) { chosen = own.reduce((best, value, at) => (value > own[best] ? at : best), 0); },
      mount(strip) {
        strip.classList.remove("dark");
        const canvas = element("canvas", strip, { width: 1000, height: 260, className: "profile" });
        let length = 1;
        canvas.onpointermove = canvas.onpointerdown = (event) => {
          chosen = clamp(Math.floor((event.offsetX / canvas.clientWidth) * length), length - 1);
          draw();
        };
        return (maps, own) => {
          length = own.length;
          const context = canvas.getContext("2d");
          const reach = 128 * Math.max(data.group.step, data.subjects[subject.value][1]?.step ?? 0);
          const x = (at) => ((at + 0.5) / length) * 1000;
          context.clearRect(0, 0, 1000, 260);
          context.fillStyle = "#aab2bb";
          context.fillRect(0, 130, 1000, 1);
          context.fillRect(x(chosen), 0, 2, 260);
          context.font = "22px sans-serif";
          context.fillStyle = "#4a5560";
          context.fillText(`${reach.toFixed(1)} SD`, 4, 22);
          context.fillText(`−${reach.toFixed(1)}`, 4, 254);
          context.beginPath();
          own.forEach((value, at) => context.lineTo(x(at), 130 - (130 * value) / reach));
          Object.assign(context, { strokeStyle: "#1659a8", lineWidth: 2 }).stroke();
          return `${own[chosen].toFixed(1)} SD at ${part.unit} ${part.names[chosen] ?? chosen + 1}`;
        };
      },
    };
  }

  const makers = { volume: volumePart, surface: surfacePart, profile: profilePart };
  const parts = await Promise.all(data.parts.map((part) => makers[part.kind](part)));
  const [ofGroup, ofSubject] = ["group", "own"].map((name) => {
    const side = find(name);
    const painters = parts.map((part) => part.mount(element("div", side, { className: "strip dark" })));
    const caption = element("p", side, { className: "note" });
    return (maps, own) => {
      side.hidden = !maps;
      if (maps) caption.textContent = painters.map((each) => each(maps, own)).filter(Boolean).join(" ");
    };
  });

  let turn = 0;
  async function draw(toPeak = false) {
    const mine = ++turn;
    const [label, maps] = data.subjects[subject.value];
    const [group, own] = await Promise.all([values(data.group), maps && values(maps)]);
    if (toPeak) parts.forEach((part) => part.peak?.(data.group, group));
    if (mine !== turn) return;
    ofGroup(data.group, group);
    ofSubject(maps, own);
    const high = Math.max(data.peaks[component.value], +threshold.value + 1);
    find("level").textContent = `±${threshold.value} SD; brightest at ±${high}`;
    find("name").textContent = label;
    find("absent").hidden = Boolean(maps);
    root.dataset.shown = `${component.value} ${subject.value} ${threshold.value}`;
  }

  data.subjects.forEach(([label], index) => element("option", subject, { value: index, textContent: label }));
  subject.value = Math.max(0, data.subjects.findIndex(([, maps]) => maps));
  Object.assign(threshold, { min: data.leastThreshold, value: data.threshold });
  component.onchange = () => draw(true);
  subject.onchange = threshold.oninput = () => draw();
  const picker = find("file");
  if (picker) picker.onchange = async () => {
    const [file] = picker.files;
    const index = data.subjects.findIndex(([label]) => file.name.replace(/_(components|personal)\.nii\.gz$/, "") === label);
    try {
      if (index < 0) throw new Error("it is no subject's maps");
      data.subjects[index][1] = await parts[0].open(file);
      subject.value = index;
      find("failure").textContent = "";
      draw();
    } catch (error) {
      find("failure").textContent = `Cannot show ${file.name}: ${error.message}.`;
    }
  };
  for (const link of document.querySelectorAll("[data-component]"))
    link.addEventListener("click", () => { component.value = link.dataset.component; draw(true); });
  root.hidden = false;
  await draw(true);
})();
