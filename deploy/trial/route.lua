-- Sends the CT and MR series of a study to liver-node once no image has come for StableAge seconds.
-- It also deletes the node's results that its rejection notes take back.
-- The node itself skips other body parts. Orthanc's DicomModalities must list it under this name:
local NODE = 'liver'

-- The node's results make a study stable once more. Only a new image may send it again.
local hasNewImages = {}

local function isScan(tags)
  return (tags['Modality'] == 'CT' or tags['Modality'] == 'MR') and tags['Manufacturer'] ~= 'liver-node project'
end

local function isResult(tags)
  return tags['Manufacturer'] == 'liver-node project'
end

-- Whatever a note lists, only the node's own objects are deleted.
local function deleteRejected(note)
  for _, item in ipairs(note['ContentSequence'] or {}) do
    local uid = item['ReferencedSOPSequence'][1]['ReferencedSOPInstanceUID']
    for _, found in ipairs(ParseJson(RestApiPost('/tools/lookup', uid))) do
      if found['Type'] == 'Instance' and isResult(ParseJson(RestApiGet(found['Path'] .. '/simplified-tags'))) then
        RestApiDelete(found['Path'])
      end
    end
  end
end

function OnStoredInstance(instanceId, tags)
  if isScan(tags) then
    hasNewImages[tags['StudyInstanceUID']] = true
  elseif isResult(tags) and tags['Modality'] == 'KO' then
    deleteRejected(tags)
  end
end

function OnStableStudy(studyId, tags)
  if not hasNewImages[tags['StudyInstanceUID']] then
    return
  end
  hasNewImages[tags['StudyInstanceUID']] = nil

  -- Every series goes, not only the new ones: the node may have purged the earlier ones.
  local scans = {}
  for _, series in ipairs(ParseJson(RestApiGet('/studies/' .. studyId .. '/series'))) do
    if isScan(series['MainDicomTags']) then
      table.insert(scans, series['ID'])
    end
  end
  RestApiPost('/modalities/' .. NODE .. '/store', DumpJson({Resources = scans, Asynchronous = true}, true))
end
